import Model

/// How a message travels on a channel.
extension MessageRecord {
    /// Everything before the body. On a lane, whose header has the run, `deadline` takes the run's place.
    func writeHead(to output: inout [UInt8], deadline: SessionTime? = nil) {
        let (topic, key) = (message.topic.text, message.key)
        let fieldBytes = (topic.isEmpty ? 0 : 3 + topic.utf8.count) + (key.map { 3 + $0.utf8.count } ?? 0)
        let lengths = UInt64(fieldBytes) << 48 | UInt64(message.body.count) << 16
        output.append(
            bigEndian: (deadline ?? message.id.run.value, message.id.counter, order, lengths),
            count: Prefix.byteCount)

        if !topic.isEmpty { Fields.write(1, text: topic, to: &output) }
        if let key { Fields.write(2, text: key, to: &output) }
    }

    /// The part of fixed size, which says how long the rest is.
    struct Prefix {
        static let byteCount = 30
        static let maxFieldBytes = 4096

        /// The run or, on a lane, the deadline.
        let lead: UInt64
        let id: MessageID
        let order: UInt64
        let fieldBytes: Int
        let bodyBytes: Int

        init(reading reader: inout ByteReader, laneRun: Nonce? = nil) throws(ByteReader.Truncated) {
            lead = try reader.uint64()
            id = MessageID(run: laneRun ?? Nonce(lead), counter: try reader.uint64())
            order = try reader.uint64()
            fieldBytes = Int(try reader.uint16())
            bodyBytes = Int(clamping: try reader.uint32())
        }

        /// With this prefix.
        var messageBytes: Int { Self.byteCount + fieldBytes + bodyBytes }

        func objection(maxBodyBytes: Int) -> PeerError.Name? {
            guard bodyBytes <= maxBodyBytes, fieldBytes <= Self.maxFieldBytes else { return .tooLarge }
            return order > 0 && order <= Int64.max ? nil : .protocolError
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
