import Model
import Security
import Session

/// One state of a shared folder, as its publisher signs it.
///
/// Its blocks are numbered in three parts, each of which lists the next. Block 0 is the root, which is the
/// manifest's list of blocks. The manifest follows, and then the files in the manifest's order.
package struct ShareVersion: Hashable, Sendable {
    /// About 2 TiB. A set of that many takes 2 MiB.
    package static let maxBlocks = 1 << 24

    package let blocks: Int
    package let files: Int
    package let bytes: Int64
    /// The SHA-256 of its encoding.
    package let id: [UInt8]
    package let encoded: [UInt8]
    private let rootList: [UInt8]

    init(root: Content, blocks: Int, files: Int, bytes: Int64) throws {
        var fields = Fields()
        fields.add(1, bytes: root.list)
        fields.add(2, number: UInt64(blocks))
        fields.add(3, number: UInt64(files))
        fields.add(4, number: UInt64(bytes))
        try self.init(fields.encoded)
    }

    package init(_ encoded: [UInt8]) throws {
        let fields = try Fields(reading: encoded[...])
        rootList = Array(fields.values(1).first ?? [])
        blocks = try fields.number(2, as: Int.self)
        files = try fields.number(3, as: Int.self)
        bytes = try fields.number(4, as: Int64.self)
        guard try Content(list: rootList).blockCount == 1, (2...Self.maxBlocks).contains(blocks) else {
            throw PeerError.invalid("it has no root, or too many blocks")
        }
        self.encoded = encoded
        id = sha256(encoded)
    }

    func root() throws(PeerError) -> Content { try Content(list: rootList) }
}
