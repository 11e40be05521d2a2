import Model

/// Reads messages from a channel as its owner is ready for them, and sends their receipts.
///
/// A refusal ends the reading, so no message is ever accepted ahead of one whose sender has yet to
/// learn that it was refused. That is what lets one number stand for all that has been accepted.
package final class MessageReceiver {
    package struct Bounds: Sendable {
        /// Its window must cover the time that a commit takes.
        package static let trusted = Bounds(bodyBytes: Limits.messageBytes, window: 1 << 20)
        package static let guest = Bounds(bodyBytes: Limits.guestMessageBytes, window: Channel.initialCredit)

        package let bodyBytes: Int
        /// How much the sender may have on its way.
        let window: Int
    }

    private let channel: Channel
    private var unsettled = 0 { didSet { channel.awaitsReceipt = unsettled > 0 } }
    private var owed = Receipt()
    private var refusal: PeerError.Name?
    private var hasSentRefusal = false
    /// Fields that hold a topic and nothing else, and their topics.
    private var knownFields = PrefixTable()
    private var topics: [Topic] = []

    /// `onReadable` is called whenever `next` may have something.
    package init(channel: Channel, onReadable: @escaping () -> Void) {
        self.channel = channel
        channel.onChange = { [weak self] in
            self?.sendReceipt()
            onReadable()
        }
    }

    /// False once the sender has withdrawn what it wrote.
    package var isOpen: Bool { channel.failure == nil }

    package func close() { channel.abort(.cancelled) }

    /// The next whole message. Pass each on to `settle`, in order.
    package func next(within bounds: Bounds) -> MessageRecord? {
        guard refusal == nil, channel.failure == nil else { return nil }
        var reader = ByteReader(channel.incoming)
        guard let prefix = try? MessageRecord.Prefix(reading: &reader) else {
            channel.window = bounds.window
            return nil
        }
        if let reason = objection(to: prefix, within: bounds) { return refuseNext(reason) }

        let size = MessageRecord.Prefix.byteCount + prefix.fieldBytes + prefix.bodyBytes
        guard let rest = try? reader.bytes(prefix.fieldBytes + prefix.bodyBytes) else {
            channel.window = max(bounds.window, size)
            return nil
        }
        guard let record = try? MessageRecord(prefix, rest: rest) else { return refuseNext(.protocolError) }
        channel.window = bounds.window
        channel.consume(size)
        unsettled += 1
        return record
    }

    /// Like `next`, and with it those that follow in the same run, to about `maxBytes`.
    package func nextBatch(within bounds: Bounds, maxBytes: Int) -> [MessageRecord] {
        guard let first = next(within: bounds) else { return [] }
        var records = [first]
        var size = 0
        var order = first.order
        // The loop works on copies, since each use of a property is checked at run time.
        var knownFields = knownFields
        var topics = topics
        defer {
            self.knownFields = knownFields
            self.topics = topics
        }
        var reader = ByteReader(channel.incoming.prefix(maxBytes))
        while let prefix = try? MessageRecord.Prefix(reading: &reader), prefix.id.run == first.message.id.run,
            prefix.order > order, objection(to: prefix, within: bounds) == nil,
            let rest = try? reader.bytes(prefix.fieldBytes + prefix.bodyBytes),
            let record = Self.decode(prefix, rest: rest, knownFields: &knownFields, topics: &topics)
        {
            records.append(record)
            size += MessageRecord.Prefix.byteCount + rest.count
            order = prefix.order
        }
        channel.consume(size)
        unsettled += records.count - 1
        return records
    }

    /// Accepts the oldest messages that are unsettled, and then perhaps refuses the next.
    package func settle(accepted: Int, refusal: PeerError.Name? = nil) {
        guard unsettled > 0 else { return }
        owed.accepted += accepted
        unsettled = refusal == nil ? unsettled - accepted : 0
        self.refusal = refusal ?? self.refusal
        sendReceipt()
    }

    /// Nil if it is not valid.
    private static func decode(
        _ prefix: MessageRecord.Prefix, rest: ArraySlice<UInt8>, knownFields: inout PrefixTable,
        topics: inout [Topic]
    ) -> MessageRecord? {
        let known = prefix.fieldBytes == 0 ? nil : knownFields.find(in: rest, at: 0)
        if case let byteCount = known?.byteCount ?? 0, byteCount == prefix.fieldBytes {
            let topic = known.map { topics[$0.index] } ?? .none
            let body = Array(rest[(rest.startIndex + byteCount)...])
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

    private func objection(to prefix: MessageRecord.Prefix, within bounds: Bounds) -> PeerError.Name? {
        guard prefix.bodyBytes <= bounds.bodyBytes,
            prefix.fieldBytes <= MessageRecord.Prefix.maxFieldBytes
        else { return .tooLarge }
        return prefix.order > 0 && prefix.order <= Int64.max ? nil : .protocolError
    }

    private func refuseNext(_ reason: PeerError.Name) -> MessageRecord? {
        refusal = reason
        sendReceipt()
        return nil
    }

    private func sendReceipt() {
        if unsettled == 0, !hasSentRefusal { owed.refusal = refusal }
        guard owed != Receipt(), channel.room > 0 else { return }
        channel.write(owed.encoded[...])
        hasSentRefusal = hasSentRefusal || owed.refusal != nil
        owed = Receipt()
    }
}
