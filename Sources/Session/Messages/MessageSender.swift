import Model

/// The messages on their way to one peer, in order, each until its receipt or its deadline.
///
/// Whenever the channel is in doubt it is aborted, and what has no receipt starts again on a new one.
/// The recipient knows a repeat by its order.
package final class MessageSender {
    package enum Outcome: Equatable {
        case delivered
        /// `mayHaveArrived` if a whole copy left whose fate we do not know.
        case failed(PeerError.Name, mayHaveArrived: Bool)
    }

    /// Messages that were sent together.
    private final class Burst {
        let deadline: Instant
        let isChained: Bool
        let report: (Range<Int>, Outcome) -> Void

        init(deadline: Instant, isChained: Bool, report: @escaping (Range<Int>, Outcome) -> Void) {
            (self.deadline, self.isChained, self.report) = (deadline, isChained, report)
        }
    }

    private struct Entry {
        let record: MessageRecord
        let burst: Burst
        let index: Int
        /// Where it ends in the current channel, once it has been started there.
        var endOffset: Int64?
        var leftEarlier = false

        func fail(_ reason: PeerError.Name) {
            burst.report(index..<index + 1, .failed(reason, mayHaveArrived: leftEarlier))
        }
    }

    /// Deadlines this close are met together, since each meeting may restart the channel.
    private static let deadlineSlack = Duration.milliseconds(20)

    /// No entry is due before this.
    package private(set) var deadline: Instant?

    private let kind: Channel.Kind
    private var entries = Queue<Entry>()
    private weak var multiplexer: Multiplexer?
    private var channel: Channel?
    private var started = 0
    private var unwrittenBody: ArraySlice<UInt8> = []
    private var offset: Int64 = 0
    /// After a refusal messages go one at a time, so that a full peer is not sent each many times over.
    private var isCautious = false

    package init(kind: Channel.Kind) { self.kind = kind }

    package var isIdle: Bool { entries.isEmpty }

    /// `report` is given the index of each record once, and must not change the sender.
    ///
    /// If a chained message is refused, all chained ones fail with it. That is for messages that will be
    /// tried again: had a later one been accepted, the recipient would take them for repeats.
    package func send(
        _ records: [MessageRecord], deadline: Instant, isChained: Bool = false,
        report: @escaping (Range<Int>, Outcome) -> Void
    ) {
        let burst = Burst(deadline: deadline, isChained: isChained, report: report)
        for index in records.indices {
            entries.append(Entry(record: records[index], burst: burst, index: index))
        }
        self.deadline = .earliest(self.deadline, deadline)
        advance()
    }

    /// Call when a link has been activated.
    package func use(_ multiplexer: Multiplexer) {
        if multiplexer !== self.multiplexer { sessionEnded() }
        self.multiplexer = multiplexer
        advance()
    }

    package func timerFired(now: Instant) {
        guard let deadline, now >= deadline else { return }
        fail(.timeout) { $0.burst.deadline <= now }
        self.deadline = entries.lazy.map { $0.burst.deadline }.min().map { max($0, now + Self.deadlineSlack) }
    }

    package func failAll(_ reason: PeerError.Name) { fail(reason) { _ in true } }

    package func withdraw(_ id: MessageID) { fail(.cancelled) { $0.record.message.id == id } }

    package func withdrawChained() { fail(.cancelled, where: \.burst.isChained) }

    /// The next session carries on, but it can tell only a stored message from a repeat.
    private func sessionEnded() {
        abandonChannel()
        multiplexer = nil
        if kind != .storedMessages { fail(.peerUnreachable, where: \.leftEarlier) }
    }

    private func fail(_ reason: PeerError.Name, where isChosen: (Entry) -> Bool) {
        guard entries.contains(where: isChosen) else { return }
        if entries.prefix(started).contains(where: isChosen) { abandonChannel() }
        let all = entries
        entries = Queue()
        for entry in all where !isChosen(entry) { entries.append(entry) }
        for entry in all where isChosen(entry) { entry.fail(reason) }
        advance()
    }

    private func channelChanged() {
        guard let channel else { return }
        var reader = ByteReader(channel.incoming)
        var consumed = 0
        while let receipt = try? Receipt(reading: &reader) {
            consumed = channel.incoming.count - reader.rest.count
            guard receipt.accepted <= started - (receipt.refusal == nil ? 0 : 1) else {
                abandonChannel()
                return failAll(.protocolError)
            }
            confirm(receipt.accepted)
            started -= receipt.accepted
            // Only a peer that lies confirms a message before its last byte.
            if started == 0, !unwrittenBody.isEmpty { abandonChannel() }
            if receipt.accepted > 0 { isCautious = false }
            if let refusal = receipt.refusal { refuseFirst(refusal) }
            guard self.channel === channel else { return advance() }
        }
        channel.consume(consumed)
        if multiplexer?.hasEnded != false {
            sessionEnded()
        } else if channel.failure != nil || channel.hasPeerEnded {
            failAll(channel.failure ?? .protocolError)
            abandonChannel()
        }
        advance()
    }

    private func confirm(_ count: Int) {
        var remaining = count
        while remaining > 0, let first = entries.popFirst() {
            var end = first.index + 1
            remaining -= 1
            while remaining > 0, entries[0].burst === first.burst, entries[0].index == end {
                _ = entries.popFirst()
                (end, remaining) = (end + 1, remaining - 1)
            }
            first.burst.report(first.index..<end, .delivered)
        }
    }

    private func refuseFirst(_ reason: PeerError.Name) {
        // The recipient read nothing from here on, so none of these copies can have arrived.
        for index in 0..<started { entries[index].endOffset = nil }
        abandonChannel()
        isCautious = true
        guard let entry = entries.popFirst() else { return }
        entry.fail(reason)
        if entry.burst.isChained { fail(reason, where: \.burst.isChained) }
    }

    private func abandonChannel() {
        guard let channel else { return }
        for index in 0..<started {
            if let end = entries[index].endOffset.take(), end <= channel.framedBytes {
                entries[index].leftEarlier = true
            }
        }
        channel.abort(.cancelled)
        (self.channel, started, unwrittenBody, offset) = (nil, 0, [], 0)
    }

    private func advance() {
        if entries.isEmpty { deadline = nil }
        if channel == nil, !entries.isEmpty {
            channel = multiplexer?.open(kind)
            channel?.onChange = { [weak self] in self?.channelChanged() }
        }
        while let channel, case let room = channel.room, room > 0 {
            if !unwrittenBody.isEmpty {
                channel.write(unwrittenBody.prefix(room))
                unwrittenBody = unwrittenBody.count > room ? unwrittenBody.dropFirst(room) : []
                continue
            }
            let last = isCautious ? min(1, entries.count) : entries.count
            guard started < last else { return }
            channel.write { start(upTo: last, room: room, in: &$0) }
        }
    }

    /// Stops once `room` is used, or at a body that does not fit it.
    private func start(upTo last: Int, room: Int, in output: inout [UInt8]) {
        let (base, limit) = (offset - Int64(output.count), output.count + room)
        while started < last, output.count < limit, unwrittenBody.isEmpty {
            let record = entries[started].record
            let body = record.message.body
            record.writeHead(to: &output)
            offset = base + Int64(output.count + body.count)
            if body.count <= limit - output.count { output += body } else { unwrittenBody = body[...] }
            entries[started].endOffset = offset
            started += 1
        }
    }
}
