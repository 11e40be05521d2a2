import Model
import Testing

@testable import Disk

struct TarReaderTests {
    private typealias Record = (header: [UInt8], content: [UInt8])

    /// One of each thing that the reader understands.
    private static let sample: [Record] = [
        record("./", type: "5"),
        record("global", type: "g", content: "12 comment=\n"),
        record("plain", type: "0", content: "content"),
        record("././@LongLink", type: "L", content: "long/name\0"),
        record("short", type: "0"),
        record("pax", type: "x", content: "12 path=a/b\n14 mtime=-1.5\n10 size=3\n"),
        record("overridden", type: "0", content: "abc"),
    ]
    private static let tellingValues: [[UInt8]] =
        [[0], [0x80], [0xFF], [0x80, 0, 0, 0, 0x7F] + [UInt8](repeating: 0xFF, count: 7)]
        + ["/", "../", ".", " ", "-", "=", "\n", "x", "L", "5", "0", "77777777777", "9223372036854775807"]
        .map { Array($0.utf8) }

    @Test func readsLongNamesAndPaxRecords() throws {
        let entries = try Self.entries(of: Self.archive(Self.sample))
        #expect(
            entries.map { $0.path.map(\.description) } == [[], ["plain"], ["long", "name"], ["a", "b"]])
        #expect(entries.map(\.content.count) == [0, 7, 0, 3])
        #expect(entries.last?.modified == FileTime(seconds: -2, nanoseconds: 500_000_000))
    }

    @Test(arguments: [("K", "a/b\0"), ("x", "16 linkpath=a/b\n")] as [(Unicode.Scalar, String)])
    func aHardLinkNamesItsTarget(type: Unicode.Scalar, content: String) throws {
        let records = [Self.record("long", type: type, content: content), Self.record("link", type: "1")]
        let entries = try Self.entries(of: Self.archive(records))
        #expect(entries.map { $0.linkTarget?.map(\.description) } == [["a", "b"]])
    }

    @Test(arguments: ["", ".", "/etc/passwd", "../outside", "a/../../outside"])
    func aHardLinkOutOfTheFolderIsRefused(target: String) {
        let records = [
            Self.record("long", type: "K", content: target + "\0"), Self.record("link", type: "1"),
        ]
        #expect(throws: PeerError.self) { try Self.entries(of: Self.archive(records)) }
    }

    @Test func anArchiveCutBeforeItsEndMarkIsRefused() {
        let whole = Self.archive(Self.sample)
        for length in stride(from: 0, to: whole.count - 512, by: 128) {
            #expect(throws: PeerError.self, "\(length)") { try Self.entries(of: Array(whole[..<length])) }
        }
    }

    @Test(arguments: 0..<4 as Range<UInt64>)
    func aMutatedArchiveIsReadWithinItsBoundsOrRefused(seed: UInt64) throws {
        var random = SeededRandom(seed: seed)
        var refusals = 0
        let rounds = 400
        for _ in 0..<rounds {
            var records = Self.sample
            for _ in 0..<Int.random(in: 1...3, using: &random) { try Self.mutate(&records, using: &random) }
            let archive = Self.archive(records)
            do {
                for entry in try Self.entries(of: archive) {
                    #expect(entry.content.lowerBound >= 512 && entry.content.upperBound <= archive.count)
                    #expect(entry.isDirectory || !entry.path.isEmpty)
                }
            } catch let error as PeerError {
                #expect(error.name == .invalidArchive)
                refusals += 1
            }
        }
        #expect((rounds / 10...rounds * 9 / 10).contains(refusals), "the mutations must reach both outcomes")
    }

    private static func mutate(_ records: inout [Record], using random: inout SeededRandom) throws {
        let index = Int.random(in: records.indices, using: &random)
        let value = try #require(tellingValues.randomElement(using: &random))
        switch Int.random(in: 0..<4, using: &random) {
        case 0:
            records.insert(records[index], at: Int.random(in: records.indices, using: &random))
        case 1:
            let place = Int.random(in: 0...records[index].content.count, using: &random)
            records[index].content.insert(contentsOf: value, at: place)
        case 2:
            let key = try #require(["path", "size", "mtime"].randomElement(using: &random))
            let text =
                Array(" \(key)=".utf8) + value + value.prefix(.random(in: 0...1, using: &random)) + [10]
            let length = text.count + (text.count < 9 ? 1 : 2)
            records.insert(record("pax", type: "x", bytes: Array("\(length)".utf8) + text), at: index)
        default:
            // The name, mode, size, time, type and prefix.
            let field = try #require([0, 100, 124, 136, 156, 345].randomElement(using: &random))
            records[index].header.replaceSubrange(field..<field + value.count, with: value)
        }
    }

    private static func entries(of archive: [UInt8]) throws -> [TarReader.Entry] {
        var reader = TarReader(size: Int64(archive.count))
        var entries: [TarReader.Entry] = []
        while let entry = try reader.next(read: { Array(archive[Int($0.lowerBound)..<Int($0.upperBound)]) }) {
            entries.append(entry)
            try #require(entries.count <= archive.count / 512)
        }
        return entries
    }

    private static func record(_ name: String, type: Unicode.Scalar, content: String = "") -> Record {
        record(name, type: type, bytes: Array(content.utf8))
    }

    private static func record(_ name: String, type: Unicode.Scalar, bytes: [UInt8]) -> Record {
        var header = [UInt8](repeating: 0, count: 512)
        for (start, text) in [
            (0, name), (124, String(bytes.count, radix: 8)), (156, "\(type)"), (257, "ustar"),
        ] {
            header.replaceSubrange(start..<start + text.utf8.count, with: text.utf8)
        }
        return (header, bytes)
    }

    /// Each header gets its right checksum, or no mutation would get past that.
    private static func archive(_ records: [Record]) -> [UInt8] {
        var bytes: [UInt8] = []
        for (var header, content) in records {
            header.replaceSubrange(148..<156, with: repeatElement(32, count: 8))
            let sum = String(header.reduce(0) { $0 + Int($1) }, radix: 8).utf8
            header.replaceSubrange(148..<148 + sum.count, with: sum)
            bytes += header + content + repeatElement(0, count: -content.count & 511)
        }
        return bytes + repeatElement(0, count: 1024)
    }
}
