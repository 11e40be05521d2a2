import Foundation

/// All that two sessions say reliably goes on one stream, as `kind u8`, `number u32`,
/// `length u32` and a payload.
struct Frame: Sendable {
    enum Kind: UInt8 {
        case hello = 1
        /// The sender's delegate has accepted the certificates. From the peer with the lower number, it also
        /// chooses this stream.
        case ready
        case introduction
        case messagePart, messageEnd
        /// For these, `number` is the resource's or the stream's, and is counted by its sender.
        case resourceStart, resourceData, resourceEnd, resourceWithdrawn, resourceReceived, resourceRefused
        case streamStart, streamData, streamEnd, streamCredit, streamClosed
    }

    static let maxPayloadBytes = 64 << 10
    private static let headBytes = 9

    let kind: Kind
    var number: UInt32 = 0
    var payload = Data()

    var encoded: Data {
        var data = Data([kind.rawValue])
        for value in [number, UInt32(payload.count)] {
            withUnsafeBytes(of: value.bigEndian) { data.append(contentsOf: $0) }
        }
        return data + payload
    }

    func decoded<Value: Decodable>(as type: Value.Type) throws -> Value {
        try JSONDecoder().decode(type, from: payload)
    }
}

extension Frame {
    init(_ kind: Kind, number: UInt32 = 0, json value: some Encodable) throws {
        self.init(kind: kind, number: number, payload: try JSONEncoder().encode(value))
        guard payload.count <= Self.maxPayloadBytes else {
            throw MCError(.invalidParameter, "a name or a certificate is too long")
        }
    }

    /// Removes the first frame from `buffer`, if all of it is there. Kinds that a later release has added are
    /// passed over.
    static func take(from buffer: inout Data) throws -> Frame? {
        while buffer.count >= headBytes {
            let head = [UInt8](buffer.prefix(headBytes))
            let number = head[1..<5].reduce(0) { $0 << 8 | UInt32($1) }
            let length = head[5...].reduce(0) { $0 << 8 | UInt32($1) }
            guard length <= maxPayloadBytes else { throw Link.violation }
            guard buffer.count >= headBytes + Int(length) else { return nil }
            let payload = Data(buffer.dropFirst(headBytes).prefix(Int(length)))
            buffer = buffer.dropFirst(headBytes + Int(length))
            if let kind = Kind(rawValue: head[0]) {
                return Frame(kind: kind, number: number, payload: payload)
            }
        }
        return nil
    }
}
