import Model

/// A message that travels on a channel as `type u8`, `length u32` and a payload.
package protocol FramedMessage {
    /// What a violation calls one, such as "a message about blocks".
    static var noun: String { get }
    static var maxPayloadBytes: Int { get }

    /// Nil for a type that a later release has added.
    static func decode(type: UInt8, from reader: inout ByteReader) throws -> Self?
}

extension FramedMessage {
    private static var headBytes: Int { 5 }

    package static func head(type: UInt8, payloadBytes: Int) -> [UInt8] {
        var bytes = [type]
        bytes.append(bigEndian: UInt32(payloadBytes))
        return bytes
    }

    /// The size of the message that starts `bytes`. Nil until its head is there.
    package static func byteCount(of bytes: ArraySlice<UInt8>) throws(ProtocolViolation) -> Int? {
        guard bytes.count >= headBytes else { return nil }
        let count = bytes.dropFirst().prefix(4).bigEndianValue
        guard count <= maxPayloadBytes else { throw ProtocolViolation("\(noun) has \(count) bytes") }
        return headBytes + Int(count)
    }

    /// `bytes` are as many as `byteCount` gave. Nil for a type that a later release has added.
    package static func read(_ bytes: ArraySlice<UInt8>) throws(ProtocolViolation) -> Self? {
        guard let type = bytes.first else { return nil }
        return try ProtocolViolation.reading(noun, from: bytes.dropFirst(headBytes)) { reader -> Self? in
            try decode(type: type, from: &reader)
        }
    }

    /// The next whole message, if one has come. Types that a later release has added are passed over.
    package static func take(from channel: Channel) throws(ProtocolViolation) -> Self? {
        try takeWithSize(from: channel)?.message
    }

    package static func takeWithSize(from channel: Channel) throws(ProtocolViolation)
        -> (message: Self, bytes: Int)?
    {
        while let count = try byteCount(of: channel.incoming) {
            guard count <= channel.incoming.count else {
                channel.reserve(count)
                break
            }
            let message = try read(channel.incoming.prefix(count))
            channel.consume(count)
            if let message { return (message, count) }
        }
        return nil
    }
}
