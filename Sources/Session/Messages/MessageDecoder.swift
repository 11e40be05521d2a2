import Model

/// Decodes many messages at once. It remembers the topics that it has seen, so that those cost
/// no check and no copy.
struct MessageDecoder {
    /// Fields that hold a topic and nothing else, and their topics.
    private var knownFields = PrefixTable()
    private var topics: [Topic] = []

    /// Returns the valid, whole messages at the front that have the lead of `first` and rising
    /// orders, and their size.
    mutating func decode(
        _ bytes: ArraySlice<UInt8>, like first: MessageRecord.Prefix, laneRun: Nonce?, maxBodyBytes: Int
    ) -> (records: [MessageRecord], bytes: Int) {
        // No room is reserved: each of many small messages may have a lead, and so an array, of its own.
        var records: [MessageRecord] = []
        var size = 0
        var order: UInt64 = 0
        var reader = ByteReader(bytes)
        while let prefix = try? MessageRecord.Prefix(reading: &reader, laneRun: laneRun),
            prefix.lead == first.lead,
            prefix.order > order, prefix.objection(maxBodyBytes: maxBodyBytes) == nil,
            let rest = try? reader.bytes(prefix.fieldBytes + prefix.bodyBytes),
            let record = decode(prefix, rest: rest)
        {
            records.append(record)
            size += prefix.messageBytes
            order = prefix.order
        }
        return (records, size)
    }

    /// Nil if it is not valid.
    private mutating func decode(_ prefix: MessageRecord.Prefix, rest: ArraySlice<UInt8>) -> MessageRecord? {
        let known = prefix.fieldBytes == 0 ? nil : knownFields.find(in: rest, at: 0)
        if case let byteCount = known?.byteCount ?? 0, byteCount == prefix.fieldBytes {
            let topic = known.map { topics[$0.index] } ?? .none
            let body = rest.withUnsafeBufferPointer { Array(UnsafeBufferPointer(rebasing: $0[byteCount...])) }
            return MessageRecord(Message(id: prefix.id, topic: topic, body: body), order: prefix.order)
        }
        guard let record = try? MessageRecord(prefix, rest: rest) else { return nil }
        let topic = record.message.topic
        // A field's tag and length take three bytes, so there is then no other.
        if !topic.text.isEmpty, prefix.fieldBytes == 3 + topic.text.utf8.count {
            knownFields.insert(rest.prefix(prefix.fieldBytes), for: topic, in: &topics)
        }
        return record
    }
}
