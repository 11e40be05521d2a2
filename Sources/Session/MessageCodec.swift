import Model

/// How a message travels on a channel.
extension MessageRecord {
    /// Everything before the body.
    var head: [UInt8] {
        var fields = Fields()
        if message.topic != .none { fields.add(1, text: message.topic.text) }
        if let key = message.key { fields.add(2, text: key) }
        let encoded = fields.encoded
        var bytes: [UInt8] = []
        bytes.reserveCapacity(Prefix.byteCount + encoded.count)
        bytes.append(bigEndian: message.id.run.value)
        bytes.append(bigEndian: message.id.counter)
        bytes.append(bigEndian: order)
        bytes.append(bigEndian: UInt16(encoded.count))
        bytes.append(bigEndian: UInt32(message.body.count))
        return bytes + encoded
    }

    /// The part of fixed size, which says how long the rest is.
    struct Prefix {
        static let byteCount = 30
        static let maxFieldBytes = 4096

        let id: MessageID
        let order: UInt64
        let fieldBytes: Int
        let bodyBytes: Int

        init(reading reader: inout ByteReader) throws(ByteReader.Truncated) {
            id = MessageID(run: Nonce(try reader.uint64()), counter: try reader.uint64())
            order = try reader.uint64()
            fieldBytes = Int(try reader.uint16())
            bodyBytes = Int(clamping: try reader.uint32())
        }
    }

    /// `bytes` are the fields and the body.
    init(_ prefix: Prefix, rest bytes: ArraySlice<UInt8>) throws(ProtocolViolation) {
        let message = try ProtocolViolation.reading("a message", from: bytes) { reader in
            let fields = try Fields(reading: reader.bytes(prefix.fieldBytes))
            let key = try fields.texts(2).first
            guard key?.utf8.count ?? 0 <= Limits.keyBytes else {
                throw ProtocolViolation("its key is too long")
            }
            return Message(
                id: prefix.id, topic: try Topic(fields.text(1)), body: Array(reader.rest), key: key)
        }
        self.init(message, order: prefix.order)
    }
}

/// The recipient's word on the oldest messages of a channel that it has not yet spoken for.
struct Receipt: Equatable {
    var accepted = 0
    /// Why the message after those was not. Nothing later on the channel is read.
    var refusal: PeerError.Name?

    var encoded: [UInt8] {
        var bytes: [UInt8] = []
        bytes.append(bigEndian: UInt32(clamping: accepted))
        bytes.append(reason: refusal)
        return bytes
    }

    init() {}

    init(reading reader: inout ByteReader) throws(ByteReader.Truncated) {
        accepted = Int(clamping: try reader.uint32())
        refusal = try reader.reason()
    }
}
