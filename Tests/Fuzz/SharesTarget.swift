import Compression
import Linux
import Model

@testable import Blocks

/// The same bytes as a manifest, a version, a message about blocks, and a file's segments.
enum SharesTarget: FuzzTarget {
    static let name = "shares"
    static var words: [[UInt8]] { ["..", "../", "/", "."].map(\.bytes) }

    static func seeds() throws -> [[UInt8]] {
        var content = Content()
        content.append([1, 2, 3])
        var manifest = [Manifest.format]
        let kinds: [(String, ShareEntry.Kind)] = [
            ("a", .folder), ("a/b", .file(size: 3, isExecutable: true)), ("a/c", .link(target: "../a".bytes)),
        ]
        for (path, kind) in kinds {
            Manifest.encode(
                try ShareEntry(pathBytes: path.bytes, kind: kind, modified: FileTime(seconds: 1)),
                content: content, to: &manifest)
        }
        var segments: [UInt8] = []
        var writer = SegmentWriter()
        writer.write(Array(repeating: 7, count: 200)[...]) { segments += $0 }
        let messages: [BlockMessage] = [
            .hasAll, .has([.init(index: 1, bits: 5)]), .want([1, 2]),
            .block(number: 1, isPacked: true, bytes: [9]),
        ]
        return [manifest, segments, try ShareVersion(root: content, blocks: 3, files: 1, bytes: 3).encoded]
            + messages.map(encode)
    }

    static func run(_ input: [UInt8]) throws {
        if let version = try? ShareVersion(input) {
            check((try? version.root().blockCount) == 1, "a version has one root")
        }
        if let message = try? BlockMessage.read(input[...]) {
            check((try? BlockMessage.read(encode(message)[...])) == message, "a message reads back")
        }
        var segments = SegmentReader()
        var rest = input[...]
        while !rest.isEmpty, let (taken, bytes) = try? segments.read(rest) {
            check(
                taken > 0 && bytes.count <= max(taken, 64 << 10), "a segment is bounded, and reading goes on")
            rest = rest.dropFirst(taken)
        }
        guard var reader = try? ManifestReader(.holding(input)) else { return }
        var folders: Set<[FileName]> = [[]]
        var paths: Set<[FileName]> = []
        while let (entry, _) = try? reader.next() {
            check(
                folders.contains(entry.path.dropLast()) && paths.insert(entry.path).inserted,
                "each entry is in a folder, once")
            if entry.kind == .folder { folders.insert(entry.path) }
        }
    }

    private static func encode(_ message: BlockMessage) -> [UInt8] {
        var bytes: [UInt8] = []
        message.write { bytes += $0 }
        return bytes
    }
}
