import Model

/// Cuts bytes into blocks where their content says, so that an insertion changes only the blocks around it. A
/// cut falls where the top bits of a rolling hash of the last 64 bytes are all 0.
struct Chunker {
    /// About 128 KiB a block.
    static let forFiles = Chunker(minBytes: 64 << 10, bits: 16, maxBytes: 512 << 10)
    /// About 16 KiB, since a change to a manifest is usually small.
    static let forManifests = Chunker(minBytes: 8 << 10, bits: 13, maxBytes: 64 << 10)

    /// Changing these would move every cut, and so make each mirror fetch changed files whole once.
    private static let gears: [UInt64] = {
        var random = SeededRandom(seed: 0x7065_6572_64)
        return (0..<256).map { _ in random.next() }
    }()

    let minBytes: Int
    let bits: UInt64
    let maxBytes: Int

    /// The size of the first block. `bytes` must hold `maxBytes`, or else all that is left.
    func firstBlockSize(of bytes: ArraySlice<UInt8>) -> Int {
        let end = min(bytes.count, maxBytes)
        guard end > minBytes else { return end }
        let mask = ~UInt64.zero << (64 - bits)
        return Self.gears.withUnsafeBufferPointer { gears in
            bytes.withUnsafeBufferPointer { bytes in
                var hash: UInt64 = 0
                var index = minBytes
                while index < end {
                    hash = hash &+ hash &+ gears[Int(bytes[index])]
                    index &+= 1
                    if hash & mask == 0 { break }
                }
                return index
            }
        }
    }
}
