import Linux
import Model

/// A file with a row for each of a version's blocks, by its number. It keeps a share of
/// any size out of memory.
struct BlockTable: Sendable {
    private static let rowBytes = 2 * Content.hashBytes + 4 + 8 + 8
    private static let rowsAtOnce = 4096

    let file: FileDescriptor
    /// The number of the next row that is appended.
    private(set) var end = 0
    private var unwritten: [UInt8] = []

    init(_ file: FileDescriptor) { self.file = file }

    /// Nil if it has no such row, or a crash has left a bad one.
    func block(_ number: Int) throws(SystemError) -> Block? {
        Self.block(in: try file.read(Self.rowBytes, at: Int64(number * Self.rowBytes))[...])
    }

    /// Visits the rows from `start` on, until `each` returns false.
    func visit(from start: Int = 0, _ each: (Int, Block) throws -> Bool) throws {
        var number = start
        while case let rows = try file.read(
            Self.rowsAtOnce * Self.rowBytes, at: Int64(number * Self.rowBytes)),
            rows.count >= Self.rowBytes
        {
            for index in 0..<rows.count / Self.rowBytes {
                let block = Self.block(in: rows.dropFirst(index * Self.rowBytes).prefix(Self.rowBytes))
                if let block, try !each(number, block) { return }
                number += 1
            }
        }
    }

    /// A table that is made again gets the same rows in the same places, so it never lists less than it did.
    mutating func append(_ content: Content, limit: Int) throws {
        guard end + content.blockCount <= limit else {
            throw PeerError.invalid("it has more blocks than it says")
        }
        try content.forEachBlock { block in
            unwritten += block.hash + block.content
            unwritten.append(bigEndian: UInt32(block.size))
            unwritten.append(bigEndian: UInt64(block.contentSize))
            unwritten.append(bigEndian: UInt64(block.offset))
            end += 1
            if unwritten.count >= Self.rowsAtOnce * Self.rowBytes { try flush() }
        }
    }

    mutating func flush() throws(SystemError) {
        try file.write(unwritten[...], at: Int64(end * Self.rowBytes - unwritten.count))
        unwritten = []
    }

    private static func block(in row: ArraySlice<UInt8>) -> Block? {
        var reader = ByteReader(row)
        guard let hash = try? reader.bytes(Content.hashBytes),
            let content = try? reader.bytes(Content.hashBytes),
            let size = try? reader.uint32(), let contentSize = try? reader.uint64(),
            let offset = try? reader.uint64(),
            (1...Content.maxBlockBytes).contains(Int(size)), contentSize < 1 << 48, offset < contentSize
        else { return nil }
        return Block(
            hash: Array(hash), size: Int(size), content: Array(content), contentSize: Int64(contentSize),
            offset: Int64(offset))
    }
}
