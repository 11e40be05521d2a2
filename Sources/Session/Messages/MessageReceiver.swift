import Model

/// Reads messages from a channel as its owner is ready for them, and sends their receipts.
///
/// On a lane, a refusal costs one message. Without one it ends the reading, so that no message is ever
/// accepted ahead of one whose sender has yet to learn that it was refused.
package final class MessageReceiver {
    package struct Bounds: Sendable {
        /// Its window must cover the time that a commit takes.
        package static let trusted = Bounds(bodyBytes: Limits.messageBytes, window: 1 << 20)
        package static let guest = Bounds(bodyBytes: Limits.guestMessageBytes, window: Channel.initialCredit)

        package let bodyBytes: Int
        /// How much the sender may have on its way.
        let window: Int
    }

    private struct Batch {
        var records: ArraySlice<MessageRecord>
        let deadline: SessionTime?
        let bytes: Int
    }

    package let channel: Channel
    /// The highest order that has been refused.
    package private(set) var lastRefused: UInt64 = 0

    private let lane: Lane?
    private let claim: MemoryClaim
    /// What has been read and not yet settled.
    private var unsettled = Queue<Batch>() { didSet { channel.awaitsReceipt = !unsettled.isEmpty } }
    /// How many of those have been given out since the last `settle`.
    private var given = 0
    /// The last of those was given only in part, since a message in it is not allowed.
    private var isCut = false
    private var unreported = 0
    private var hasStopped = false
    /// What remains of a message that was refused unread.
    private var bytesToSkip = 0
    private var decoder = MessageDecoder()

    /// `onReadable` is called whenever `nextBatch` may have something. `baseBytes` count against the
    /// channel's account until it breaks.
    package init(channel: Channel, lane: Lane?, baseBytes: Int = 0, onReadable: @escaping () -> Void) {
        self.channel = channel
        self.lane = lane
        claim = MemoryClaim(on: channel.claim.account, bytes: baseBytes)
        channel.onChange = { [weak self] in
            self?.sendReceipt()
            self?.releaseIfBroken()
            onReadable()
        }
    }

    package func close() { channel.abort(.cancelled) }

    /// The next whole message, and with it those that follow in the same run, to about `maxBytes`. It is
    /// empty if there is none, or none before the next `settle`. Messages whose deadlines have passed are
    /// refused here, and so are those outside `topics`, for each of which `onForbidden` is called.
    package func nextBatch(
        within bounds: Bounds, topics: TopicScope = .everything, maxBytes: Int, now: Instant,
        onForbidden: (Topic) -> Void = { _ in }
    ) -> ArraySlice<MessageRecord> {
        // A sender that does not read its receipts is not read either.
        while !hasStopped, !isCut, channel.failure == nil, lane == nil || channel.room > 0 {
            if given == unsettled.count {
                guard read(within: bounds, maxBytes: maxBytes, now: now) else { break }
            } else if !hasPassed(unsettled[given].deadline, now: now) {
                let records = unsettled[given].records
                let allowed =
                    topics.isEverything ? records : records.prefix { topics.matches($0.message.topic.text) }
                guard allowed.isEmpty else {
                    given += 1
                    isCut = allowed.count < records.count
                    return allowed
                }
                guard given == 0 else { break }
                onForbidden(records[records.startIndex].message.topic)
                settle(accepted: 0, refusal: .notAllowed)
            } else if given == 0 {
                settle(accepted: 0, refusal: .timeout)
            } else {
                break
            }
        }
        return []
    }

    /// Accepts the oldest messages that were given, and then perhaps refuses the next. The
    /// others are given again.
    package func settle(accepted: Int, refusal: PeerError.Name? = nil) {
        given = 0
        isCut = false
        defer { releaseIfBroken() }
        unreported += accepted
        drop(accepted)
        guard let refusal, let order = unsettled.first?.records.first?.order else { return sendReceipt() }
        drop(1)
        refuse(order: order, for: refusal)
    }

    /// Its lane keeps it until another channel comes, which may be never.
    private func releaseIfBroken() {
        guard channel.failure != nil, given == 0 else { return }
        drop(.max)
        claim.bytes = 0
        channel.consume(channel.incoming.count)
    }

    private func hasPassed(_ deadline: SessionTime?, now: Instant) -> Bool {
        deadline.map { channel.multiplexer?.hasPassed($0, now: now) == true } ?? false
    }

    private func drop(_ count: Int) {
        var remaining = count
        while remaining > 0, let length = unsettled.first?.records.count {
            guard remaining >= length else { return unsettled[0].records.removeFirst(remaining) }
            remaining -= length
            claim.bytes -= unsettled.popFirst()?.bytes ?? 0
        }
    }

    /// Adds a batch to `unsettled` or refuses a message, and returns false if it can do neither yet.
    private func read(within bounds: Bounds, maxBytes: Int, now: Instant) -> Bool {
        if bytesToSkip > 0, case let count = min(bytesToSkip, channel.incoming.count) {
            bytesToSkip -= count
            channel.consume(count)
        }
        // Most lanes carry a few small messages, and need none of the memory that a window sets aside.
        if channel.incoming.count > Channel.initialCredit / 8 || lane == nil {
            channel.window = bounds.window
        }
        var reader = ByteReader(channel.incoming)
        guard let prefix = try? MessageRecord.Prefix(reading: &reader, laneRun: lane?.run) else {
            return false
        }
        let deadline = lane == nil || prefix.lead == 0 ? nil : prefix.lead
        var objection = prefix.objection(maxBodyBytes: bounds.bodyBytes)
        if objection == nil, hasPassed(deadline, now: now) { objection = .timeout }
        if objection == nil {
            guard channel.incoming.count >= prefix.messageBytes else {
                channel.reserve(prefix.messageBytes)
                return false
            }
            let (records, bytes) = decoder.decode(
                channel.incoming.prefix(max(maxBytes, prefix.messageBytes)), like: prefix, laneRun: lane?.run,
                maxBodyBytes: bounds.bodyBytes)
            if !records.isEmpty {
                channel.consume(bytes)
                claim.bytes += bytes
                unsettled.append(Batch(records: records[...], deadline: deadline, bytes: bytes))
                return true
            }
        }
        // Receipts go in the order of the messages.
        guard unsettled.isEmpty else { return false }
        bytesToSkip = prefix.messageBytes
        refuse(order: prefix.order, for: objection ?? .protocolError)
        return true
    }

    private func refuse(order: UInt64, for reason: PeerError.Name) {
        if order <= Int64.max { lastRefused = max(lastRefused, order) }
        channel.write(Receipt(accepted: unreported, refusal: reason).encoded[...])
        unreported = 0
        guard lane?.goesOn(after: reason) != true else { return }
        hasStopped = true
        drop(.max)
    }

    private func sendReceipt() {
        guard unreported > 0, channel.room > 0 else { return }
        channel.write(Receipt(accepted: unreported).encoded[...])
        unreported = 0
    }
}
