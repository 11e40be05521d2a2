import Model
import Security

/// A file's bytes, as the list of their blocks. Each item is `size u32` and the block's SHA-256.
struct Content: Equatable, Sendable {
    static let hashBytes = 32
    static let itemBytes = 4 + hashBytes
    static let maxBlockBytes = 1 << 20
    /// The list is held in memory. This many blocks make about 128 GiB.
    static let maxBlocks = 1 << 20

    private(set) var list: [UInt8] = []
    private(set) var size: Int64 = 0

    init() {}

    init(list: [UInt8]) throws(PeerError) {
        guard list.count % Self.itemBytes == 0 else { throw .invalid("a list of blocks is cut short") }
        self.list = list
        for index in 0..<blockCount {
            let size = block(index).size
            guard (1...Self.maxBlockBytes).contains(size) else { throw .invalid("a block has \(size) bytes") }
            self.size += Int64(size)
        }
    }

    var blockCount: Int { list.count / Self.itemBytes }

    /// It names the content, in the store and to clients.
    var digest: [UInt8] { sha256(list) }

    mutating func append(_ block: ArraySlice<UInt8>) {
        list.append(bigEndian: UInt32(block.count))
        list += sha256(slice: block)
        size += Int64(block.count)
    }

    func forEachBlock<Failure>(_ visit: (Block) throws(Failure) -> Void) throws(Failure) {
        let digest = digest
        var offset: Int64 = 0
        for index in 0..<blockCount {
            let (size, hash) = block(index)
            try visit(
                Block(hash: Array(hash), size: size, content: digest, contentSize: self.size, offset: offset))
            offset += Int64(size)
        }
    }

    private func block(_ index: Int) -> (size: Int, hash: ArraySlice<UInt8>) {
        let item = list.dropFirst(index * Self.itemBytes).prefix(Self.itemBytes)
        return (Int(item.prefix(4).bigEndianValue), item.dropFirst(4))
    }
}

/// A block, and its place in a content.
struct Block: Sendable {
    let hash: [UInt8]
    let size: Int
    let content: [UInt8]
    let contentSize: Int64
    let offset: Int64

    func matches(_ bytes: ArraySlice<UInt8>) -> Bool { bytes.count == size && sha256(slice: bytes) == hash }
}

extension [UInt8] {
    /// Enough of a hash to look it up by.
    var key: UInt64 { prefix(8).bigEndianValue }
}
