import Glibc
import Linux
import Model

@testable import Disk

/// An archive, built field by field so that its checksums are right, and then perhaps damaged. It is
/// read, and then unpacked both in one piece and in many.
enum TarTarget: FuzzTarget {
    /// An `entry` ends one: its argument is the type and its payload the content.
    private enum Action: UInt8, CaseIterable { case entry, field, paxRecord, bytes, cut }

    static let name = "tar"
    static let maxBytes = 6000
    private static let folderName = FileName(own: "unpacked")

    static var words: [[UInt8]] {
        let texts = [
            "linkpath=", "path=", "size=", "mtime=", "GNU.sparse.", "../", "./", "ustar\0", "-",
            "77777777777",
        ]
        return (texts + ["9223372036854775807", "-9223372036854775808.5"] + String.awkward).map(\.bytes)
            + [[0x80, 0, 0, 0, 0x7F] + repeatElement(0xFF, count: 7)]
    }

    /// Name, mode, size, time, magic, prefix and link.
    private static let fields = [0..<100, 100..<108, 124..<136, 136..<148, 257..<265, 345..<500, 157..<257]

    static func seeds() -> [[UInt8]] {
        func entry(_ type: Unicode.Scalar, _ content: String = "") -> Step {
            Step(Action.entry, UInt8(ascii: type), content.bytes)
        }
        let fields = ["a/b", "755", "3", "1234", "ustar", "c"].enumerated().map {
            Step(Action.field, UInt8($0), $1.bytes)
        }
        let records = ["path=d/e", "mtime=-1.5", "size=3"].map { Step(Action.paxRecord, 0, $0.bytes) }
        let starts = [
            [], [fields[0], entry("5")], [entry("L", "long/name\0")], records + [entry("x")], [entry("g")],
            [entry("K", "long/name\0"), fields[0], entry("1")],
        ]
        return starts.map { ($0 + fields + [entry("0", "abc")]).encoded }
    }

    static func run(_ input: [UInt8]) throws {
        let archive = archive(Step.all(in: input).prefix(64))
        let entries = try checkedEntries(of: archive)
        let size: Int64? = input.count % 2 == 0 ? Int64(archive.count) : nil
        var random = SeededRandom(seed: UInt64(input.count))
        let whole = try unpack(archive, size: size, expecting: entries) { archive.count }
        let inPieces = try unpack(archive, size: size, expecting: entries) {
            Int.random(in: 1...700, using: &random)
        }
        check(whole == inPieces, "how bytes arrive does not matter")
    }

    /// Nil if the archive is refused.
    private static func checkedEntries(of archive: [UInt8]) throws -> [TarReader.Entry]? {
        var entries: [TarReader.Entry] = []
        var (reader, reached) = (TarReader(size: Int64(archive.count)), Int64(0))
        func read(_ range: Range<Int64>) -> [UInt8] {
            check(
                range.lowerBound >= reached && range.upperBound <= archive.count, "reads go forward, inside")
            return Array(archive[Int(range.lowerBound)..<Int(range.upperBound)])
        }
        do {
            while let entry = try reader.next(read: read) {
                check(entry.content.lowerBound >= reached + 512, "entries do not overlap")
                check(entry.content.upperBound <= archive.count, "content is inside the archive")
                check(
                    entry.path.count <= 128 && (entry.isDirectory || !entry.path.isEmpty), "a file has a name"
                )
                for part in (entry.path + (entry.linkTarget ?? [])).map(\.bytes) {
                    let isSpecial =
                        [[], [46], [46, 46]].contains(part) || part.contains { $0 == 0 || $0 == 47 }
                    check(!isSpecial, "a path stays inside the folder")
                }
                reached = entry.content.upperBound
                entries.append(entry)
            }
        } catch let error as PeerError {
            checkRefusal(error)
            return nil
        }
        return entries
    }

    /// Returns the refusal, if there is one. `entries` is nil if there must be.
    private static func unpack(
        _ archive: [UInt8], size: Int64?, expecting entries: [TarReader.Entry]?, pieceBytes: () -> Int
    ) throws -> String? {
        let work = try Directory(path: ".")
        try work.remove(folderName)
        let root = try work.directory(folderName, creating: 0o700)
        var unpacker = try Unpacker(size: size, into: root, leavingHoles: false)
        var rest = archive[...]
        do {
            while !rest.isEmpty {
                let piece = rest.prefix(pieceBytes())
                rest = rest.dropFirst(piece.count)
                unpacker.add(piece)
                while try unpacker.step() {}
            }
            // A good archive's end would sync the whole disk, which is too slow here.
            if entries == nil { unpacker.endInput() }
            while try unpacker.step() {}
        } catch let error as PeerError {
            checkRefusal(error)
            return error.message
        }
        check(entries != nil, "an archive that cannot be read is not unpacked")
        for entry in entries ?? [] where !entry.isDirectory && entry.linkTarget == nil {
            var folder = root
            for name in entry.path.dropLast() { folder = try folder.directory(name) }
            let content = Array(archive[Int(entry.content.lowerBound)..<Int(entry.content.upperBound)])
            let file = try folder.file(entry.path[entry.path.count - 1], flags: O_RDONLY)
            let written = try file.read(content.count + 1, at: 0)
            check(written == content, "a file has its entry's content")
        }
        return nil
    }

    private static func checkRefusal(_ error: PeerError) {
        check(error.name == .invalidArchive, "a refusal has its name")
        checkPrintable(error.message)
    }

    private static func archive(_ steps: ArraySlice<Step>) -> [UInt8] {
        var (archive, values, records, cut) = ([UInt8](), [Int: [UInt8]](), [UInt8](), 0)
        for step in steps {
            switch step.action(Action.self) {
            case .entry:
                let content = records + step.payload
                values[2] = values[2] ?? String(content.count, radix: 8).bytes
                archive += header(values, type: step.argument) + content
                archive += repeatElement(0, count: -content.count & 511)
                (values, records) = ([:], [])
            case .field: values[Int(step.argument) % fields.count] = step.payload
            case .paxRecord:
                records += String(step.payload.count + 6).zeroPadded(to: 4).bytes + [32] + step.payload + [10]
            case .bytes: archive += step.payload
            case .cut: cut = Int(step.argument) * 8 + step.payload.count
            }
        }
        return (archive + repeatElement(0, count: 1024)).dropLast(cut)
    }

    private static func header(_ values: [Int: [UInt8]], type: UInt8) -> [UInt8] {
        var header = [UInt8](repeating: 0, count: 512)
        func put(_ bytes: [UInt8], in field: Range<Int>) {
            header.replaceSubrange(field.prefix(bytes.count), with: bytes.prefix(field.count))
        }
        for (index, value) in values { put(value, in: fields[index]) }
        put("        ".bytes + [type], in: 148..<157)
        put(String(header.reduce(0) { $0 + Int($1) }, radix: 8).bytes, in: 148..<156)
        return header
    }
}
