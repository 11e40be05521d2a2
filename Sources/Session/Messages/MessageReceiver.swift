import Model

/// Reads messages from a channel as its owner is ready for them, and sends their receipts.
///
/// A refusal ends the reading, so no message is ever accepted ahead of one whose sender has yet to
/// learn that it was refused. That is what lets one number stand for all that has been accepted.
package final class MessageReceiver {
    /// What a trusted sender may have on its way, which must cover the time that a commit takes.
    private static let trustedWindow = 1 << 20

    private let channel: Channel
    private var unsettled = 0 { didSet { channel.awaitsReceipt = unsettled > 0 } }
    private var owed = Receipt()
    private var refusal: PeerError.Name?
    private var hasSentRefusal = false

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
    package func next(isTrusted: Bool) -> MessageRecord? {
        guard refusal == nil, channel.failure == nil else { return nil }
        var reader = ByteReader(channel.incoming)
        let usualWindow = isTrusted ? Self.trustedWindow : Channel.initialCredit
        guard let prefix = try? MessageRecord.Prefix(reading: &reader) else {
            channel.window = usualWindow
            return nil
        }
        if let reason = objection(to: prefix, isTrusted: isTrusted) { return refuseNext(reason) }

        let size = MessageRecord.Prefix.byteCount + prefix.fieldBytes + prefix.bodyBytes
        guard let rest = try? reader.bytes(prefix.fieldBytes + prefix.bodyBytes) else {
            channel.window = max(usualWindow, size)
            return nil
        }
        guard let record = try? MessageRecord(prefix, rest: rest) else { return refuseNext(.protocolError) }
        channel.window = usualWindow
        channel.consume(size)
        unsettled += 1
        return record
    }

    /// Like `next`, and with it those that follow with the same run, topic and key, to about `maxBytes`.
    package func nextAlike(isTrusted: Bool, maxBytes: Int) -> [MessageRecord] {
        guard let first = next(isTrusted: isTrusted) else { return [] }
        var head: [UInt8] = []
        first.writeHead(to: &head)
        let (model, fields) = (first.message, head.dropFirst(MessageRecord.Prefix.byteCount))

        var (records, size, order) = ([first], 0, first.order)
        var reader = ByteReader(channel.incoming.prefix(maxBytes))
        while let prefix = try? MessageRecord.Prefix(reading: &reader), prefix.id.run == model.id.run,
            prefix.order > order, prefix.fieldBytes == fields.count,
            objection(to: prefix, isTrusted: isTrusted) == nil,
            (try? reader.bytes(fields.count))?.has(fields) == true,
            let body = try? reader.bytes(prefix.bodyBytes)
        {
            let message = Message(id: prefix.id, topic: model.topic, body: Array(body), key: model.key)
            records.append(MessageRecord(message, order: prefix.order))
            (size, order) = (size + head.count + prefix.bodyBytes, prefix.order)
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

    private func objection(to prefix: MessageRecord.Prefix, isTrusted: Bool) -> PeerError.Name? {
        guard prefix.bodyBytes <= (isTrusted ? Limits.messageBytes : Limits.guestMessageBytes),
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
