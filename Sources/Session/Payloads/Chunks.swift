import Model

/// A byte stream with its own end, inside a channel: each piece follows its length, and a length of zero
/// ends it. That leaves the channel's `end` free to mean that all has been dealt with.
extension Channel {
    package func writeChunk(_ bytes: ArraySlice<UInt8>) {
        guard !bytes.isEmpty else { return }
        var length: [UInt8] = []
        length.append(bigEndian: UInt32(bytes.count))
        write(length[...])
        write(bytes)
    }

    package func endChunks() { write([0, 0, 0, 0]) }
}

package struct ChunkReader {
    package private(set) var isAtEnd = false
    private var remaining = 0

    package init() {}

    /// Some of the bytes that have arrived; they stay until `consume`.
    package mutating func peek(_ channel: Channel) -> ArraySlice<UInt8> {
        if remaining == 0, !isAtEnd, let length = channel.takeLength() {
            (remaining, isAtEnd) = (length, length == 0)
        }
        return channel.incoming.prefix(remaining)
    }

    package mutating func consume(_ count: Int, from channel: Channel) {
        remaining -= count
        channel.consume(count)
    }
}

extension Channel {
    fileprivate func takeLength() -> Int? {
        guard incoming.count >= 4 else { return nil }
        defer { consume(4) }
        return Int(clamping: incoming.prefix(4).bigEndianValue)
    }
}
