import Compression
import Model
import Testing

@testable import Blocks

struct BlockTests {
    private func noise(_ count: Int, seed: UInt64) -> [UInt8] {
        var random = SeededRandom(seed: seed)
        var bytes: [UInt8] = []
        while bytes.count < count { bytes.append(bigEndian: random.next()) }
        return bytes
    }

    private func blocks(of bytes: [UInt8]) -> [ArraySlice<UInt8>] {
        var rest = bytes[...]
        var blocks: [ArraySlice<UInt8>] = []
        while !rest.isEmpty {
            blocks.append(rest.prefix(Chunker.forManifests.firstBlockSize(of: rest)))
            rest = rest.dropFirst(blocks[blocks.count - 1].count)
        }
        return blocks
    }

    @Test(arguments: [0, 100_000, 399_000])
    func anInsertionChangesFewBlocks(place: Int) {
        var bytes = noise(400_000, seed: 19)
        let before = blocks(of: bytes)
        bytes.insert(contentsOf: noise(1000, seed: 20), at: place)
        #expect(before.count > 15 && before.dropLast().allSatisfy { (8 << 10...64 << 10).contains($0.count) })
        #expect((1...3).contains(blocks(of: bytes).count { !before.contains($0) }))
    }

    @Test(arguments: [
        ("a", "b", false), ("a", ".", false), ("a", "..", true), ("d/a", "../b", false),
        ("d/a", "./.././b/", false),
        ("d/a", "../../b", true), ("d/a", "b/../c", true), ("a", "/b", true), ("a", "", true),
    ])
    func aLinkMayClimbOnlyAtItsStart(path: String, target: String, leadsOut: Bool) throws {
        let entry = try ShareEntry(
            pathBytes: Array(path.utf8), kind: .link(target: Array(target.utf8)),
            modified: FileTime(seconds: 0))
        #expect(entry.leadsOut == leadsOut)
    }

    /// A folder's path ends in a slash.
    @Test(arguments: [
        ("a/ a/b/ a/b/c a/d a.txt b", true), ("b a", false), ("a a", false), ("a a/b", false), ("a/b", false),
        ("a/ b a/c", false), ("a/ b/c", false), ("a/ a/../b", false), ("/a", false), ("a//b", false),
    ])
    func anOutlineTakesOnlyATreeInOrder(paths: String, isTaken: Bool) {
        var outline = ShareOutline()
        let result = Result {
            for path in paths.split(separator: " ") {
                let isFolder = path.hasSuffix("/")
                try outline.admit(
                    ShareEntry(
                        pathBytes: Array(path.utf8.dropLast(isFolder ? 1 : 0)),
                        kind: isFolder ? .folder : .file(size: 0, isExecutable: false),
                        modified: FileTime(seconds: 0)))
            }
        }
        #expect((result.failure == nil) == isTaken)
    }

    @Test func aBlockSetAgreesWithASet() {
        var random = SeededRandom(seed: 19)
        var (blocks, plain) = (BlockSet(), Set<Int>())
        for _ in 0..<3000 {
            let number = Int.random(in: 0..<300, using: &random)
            if Int.random(in: 0..<9, using: &random) == 0 {
                blocks.insert(number)
                plain.insert(number)
            } else {
                blocks.remove(number)
                plain.remove(number)
            }
            let even = plain.filter { $0 % 2 == 0 }
            let found = blocks.first(from: number) { _ in 0x5555_5555_5555_5555 }
            #expect(blocks.count == plain.count && found.map(even.contains) ?? even.isEmpty)
            if let next = even.filter({ $0 >= number }).min() { #expect(found == next) }
        }
    }

    @Test(arguments: [1, 7, 5000, 1 << 20])
    func segmentsReadBackHoweverTheyAreCut(pieceBytes: Int) throws {
        let plain =
            [UInt8](repeating: 7, count: 70_000) + noise(80_000, seed: 1)
            + [UInt8](repeating: 8, count: 150_000)
        var (writer, reader) = (SegmentWriter(), SegmentReader())
        var (wire, read) = (ArraySlice<UInt8>(), [UInt8]())
        for start in stride(from: 0, to: plain.count, by: 50_000) {
            writer.write(plain[start..<start + 50_000]) { wire += $0 }
        }
        #expect(wire.count < plain.count * 2 / 3)
        while !wire.isEmpty {
            let (taken, bytes) = try reader.read(wire.prefix(pieceBytes))
            wire = wire.dropFirst(taken)
            read += bytes
        }
        #expect(read == plain)
    }

    @Test(arguments: [(10e6, true), (118e6, true), (400e6, false), (.infinity, false)])
    func compressionGoesOnOnlyWhileTheLinkIsSlow(bytesPerSecond: Double, compresses: Bool) throws {
        var governor = CompressionGovernor()
        var now = Instant.zero
        for _ in 0..<200 {
            governor.note(
                plainBytes: governor.shouldTry ? 400_000 : 100_000, writtenAs: 100_000,
                wasTried: governor.shouldTry)
            governor.note(hasRoom: false, now: now)
            now = now + (try #require(Duration(seconds: 100_000 / bytesPerSecond)))
            governor.note(hasRoom: true, now: now)
        }
        #expect(governor.shouldTry == compresses)
    }
}
