import Model

/// Cuts a link's bytes into frames.
package struct FrameDecoder {
    private var pending = ByteQueue()

    package init() {}

    package mutating func append(_ bytes: [UInt8]) { pending.append(bytes) }

    /// Nil until a whole frame is there.
    package mutating func next() throws(ProtocolViolation) -> Frame? {
        var reader = ByteReader(pending.bytes)
        guard let header = try? reader.uint32() else { return nil }
        let (type, length) = (UInt8(header >> 24), Int(header & 0xFF_FFFF))
        guard length <= Frame.maxPayloadBytes else {
            throw ProtocolViolation(
                "a frame of \(length) bytes is over the limit of \(Frame.maxPayloadBytes)")
        }
        guard let payload = try? reader.bytes(length) else { return nil }
        pending.consume(Frame.headerBytes + length)
        return try ProtocolViolation.reading("a frame of type \(type)", from: payload) {
            try Frame(type: type, reader: &$0)
        }
    }
}
