import Model

/// The messages on their way to one peer over one channel, in order, each until its receipt or its deadline.
///
/// On a lane, a message that is refused or withdrawn touches no other. Without one, that aborts the channel, and what
/// has no receipt starts again on a new one, as it does in each new session. The recipient knows a repeat by its order.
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
            self.deadline = deadline
            self.isChained = isChained
            self.report = report
        }
    }

    private struct Entry {
        let record: MessageRecord
        let burst: Burst
        let index: Int
        /// Where it starts and ends in the current channel. These hold only for the started entries.
        var startOffset: Int64 = 0
        var endOffset: Int64 = 0
        var leftEarlier = false

        func fail(_ reason: PeerError.Name) {
            burst.report(index..<index + 1, .failed(reason, mayHaveArrived: leftEarlier))
        }
    }

    /// Deadlines this close are met together, since each meeting goes through all the entries.
    private static let deadlineSlack = Duration.milliseconds(20)

    /// No entry is due before this.
    package private(set) var deadline: Instant?

    private let kind: Channel.Kind
    private let laneNumber: Int?
    /// The burst of the entries that have failed, but keep their places because the recipient will speak for them.
    private let withdrawn = Burst(deadline: Instant(microseconds: .max), isChained: false) { _, _ in }
    private var entries = Queue<Entry>()
    private weak var multiplexer: Multiplexer?
    private var channel: Channel?
    private var lane: Lane?
    private var started = 0
    private var unwrittenBody: ArraySlice<UInt8> = []
    private var offset: Int64 = 0
    /// The channel ends in part of a withdrawn message, so nothing can follow on it.
    private var isTorn = false
    /// After a refusal has ended a channel, messages go one at a time, so that each is not sent many times over.
    private var isCautious = false
    /// Where it stood when `stalledBytes` last found that it had moved.
    private var lastMove: (order: UInt64, framedBytes: Int64?, at: Instant)?

    /// `laneNumber` is nil for a peer that has no lanes.
    package init(kind: Channel.Kind, laneNumber: Int? = nil) {
        self.kind = kind
        self.laneNumber = laneNumber
    }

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

    /// Takes over the messages of lanes whose peer has turned out to have none. Call it before `use`.
    package func absorb(_ lanes: [MessageSender]) {
        var all: [Entry] = []
        for lane in lanes {
            lane.sessionEnded()
            // The recipient would look for these under their lane's number, and so not know a repeat.
            if lane.laneNumber != Lane.queueNumber { lane.fail(.peerUnreachable, where: \.leftEarlier) }
            all += lane.entries
            deadline = .earliest(deadline, lane.deadline)
            lane.entries = Queue()
        }
        for entry in all.sorted(by: { $0.record.order < $1.record.order }) { entries.append(entry) }
    }

    /// Frees the channel. Call it only while idle.
    package func close() { abandonChannel() }

    package func timerFired(now: Instant) {
        guard let deadline, now >= deadline else { return }
        fail(.timeout) { $0.burst.deadline <= now }
        self.deadline = entries.lazy.map { $0.burst.deadline }.min().map { max($0, now + Self.deadlineSlack) }
    }

    package func failAll(_ reason: PeerError.Name) { fail(reason) { _ in true } }

    package func withdraw(_ id: MessageID) { fail(.cancelled) { $0.record.message.id == id } }

    package func withdrawChained() { fail(.cancelled, where: \.burst.isChained) }

    package func withdrawUnchained() { fail(.cancelled) { !$0.burst.isChained } }

    /// What `withdrawUnchained` would free, if calls to this have seen no byte leave and no receipt come for
    /// `duration`. Otherwise it is 0.
    package func stalledBytes(for duration: Duration, now: Instant) -> Int {
        guard let order = entries.first?.record.order else { return 0 }
        guard let lastMove, lastMove.order == order, lastMove.framedBytes == channel?.framedBytes else {
            lastMove = (order, channel?.framedBytes, now)
            return 0
        }
        guard now - lastMove.at >= duration else { return 0 }
        return entries.reduce(0) { $0 + ($1.burst.isChained ? 0 : $1.record.message.body.count) }
    }

    // MARK: Failures

    /// The next session carries on, but it can tell only a stored message from a repeat.
    private func sessionEnded() {
        abandonChannel()
        multiplexer = nil
        if kind != .storedMessages { fail(.peerUnreachable, where: \.leftEarlier) }
    }

    private func fail(_ reason: PeerError.Name, where condition: (Entry) -> Bool) {
        func isChosen(_ entry: Entry) -> Bool { entry.burst !== withdrawn && condition(entry) }
        guard entries.contains(where: isChosen) else { return }
        if lane == nil, entries.prefix(started).contains(where: isChosen) { abandonChannel() }
        let framed = channel?.framedBytes ?? 0
        if let first = entries.prefix(started).firstIndex(where: { $0.endOffset > framed && isChosen($0) }) {
            retract(from: first)
        }
        var failed: [Entry] = []
        var kept = Queue<Entry>()
        for (position, var entry) in entries.enumerated() {
            guard isChosen(entry) else {
                kept.append(entry)
                continue
            }
            if position < started {
                entry.leftEarlier = entry.leftEarlier || entry.endOffset <= framed
                kept.append(placeholder(for: entry))
            }
            failed.append(entry)
        }
        entries = kept
        dropChannelIfSpent()
        for entry in failed { entry.fail(reason) }
        advance()
    }

    /// Takes back what has not been framed of this entry and of all after it.
    private func retract(from position: Int) {
        guard let channel else { return }
        offset = entries[position].startOffset
        isTorn = offset < channel.framedBytes
        channel.retract(to: offset)
        started = position + (isTorn ? 1 : 0)
        unwrittenBody = []
    }

    private func placeholder(for entry: Entry) -> Entry {
        let record = MessageRecord(Message(id: entry.record.message.id, topic: .none, body: []), order: 0)
        return Entry(record: record, burst: withdrawn, index: 0, endOffset: entry.endOffset)
    }

    /// Once only withdrawn messages are on it, an abort harms no other, and keeps a later link from carrying them.
    private func dropChannelIfSpent() {
        guard started > 0 || isTorn, entries.prefix(started).allSatisfy({ $0.burst === withdrawn }) else {
            return
        }
        abandonChannel()
    }

    private func abandonChannel() {
        guard let channel else { return }
        for index in 0..<started where entries[index].endOffset <= channel.framedBytes {
            entries[index].leftEarlier = true
        }
        if entries.prefix(started).contains(where: { $0.burst === withdrawn }) {
            let all = entries
            entries = Queue()
            for entry in all where entry.burst !== withdrawn { entries.append(entry) }
        }
        channel.abort(.cancelled)
        self.channel = nil
        lane = nil
        started = 0
        unwrittenBody = []
        offset = 0
        isTorn = false
    }

    // MARK: Receipts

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
            if receipt.accepted > 0 { isCautious = false }
            if let refusal = receipt.refusal { refuseFirst(refusal) }
            // The rest of a message that has been spoken for is of no use.
            if started == 0, !unwrittenBody.isEmpty { abandonChannel() }
            guard self.channel === channel else { return advance() }
        }
        channel.consume(consumed)
        if multiplexer?.hasEnded != false {
            sessionEnded()
        } else if channel.failure != nil || channel.hasPeerEnded {
            let reason = channel.failure ?? .protocolError
            abandonChannel()
            failAll(reason)
        } else if consumed > 0 {
            dropChannelIfSpent()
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
                end += 1
                remaining -= 1
            }
            first.burst.report(first.index..<end, .delivered)
        }
    }

    private func refuseFirst(_ reason: PeerError.Name) {
        guard let entry = entries.popFirst() else { return }
        started -= 1
        guard lane?.goesOn(after: reason) != true else { return entry.fail(reason) }
        // The recipient read nothing from here on, so none of these copies can have arrived.
        for index in 0..<started { entries[index].endOffset = .max }
        abandonChannel()
        isCautious = true
        entry.fail(reason)
        if entry.burst.isChained { fail(reason, where: \.burst.isChained) }
    }

    // MARK: Writing

    private func advance() {
        guard let first = entries.first else {
            deadline = nil
            return
        }
        if started == 0, let lane, lane.run != first.record.message.id.run { abandonChannel() }
        if channel == nil, let multiplexer {
            lane = laneNumber.map { Lane(number: $0, run: first.record.message.id.run) }
            channel = multiplexer.open(kind, header: lane?.header ?? [])
            channel?.onChange = { [weak self] in self?.channelChanged() }
        }
        while let channel, !isTorn, case let room = channel.room, room > 0 {
            if !unwrittenBody.isEmpty {
                channel.write(unwrittenBody.prefix(room))
                unwrittenBody = unwrittenBody.count > room ? unwrittenBody.dropFirst(room) : []
                continue
            }
            let last = isCautious ? 1 : entries.count
            guard started < last, fitsLane(entries[started].record) else { return }
            channel.write { start(upTo: last, room: room, in: &$0) }
        }
    }

    /// A message of another run waits for a channel of its own.
    private func fitsLane(_ record: MessageRecord) -> Bool {
        lane.map { $0.run == record.message.id.run } ?? true
    }

    /// Stops once `room` is used, or at a body that does not fit it.
    private func start(upTo last: Int, room: Int, in output: inout [UInt8]) {
        let base = offset - Int64(output.count)
        let limit = output.count + room
        var current: (burst: Burst, deadline: SessionTime?)?
        while started < last, output.count < limit, unwrittenBody.isEmpty {
            guard fitsLane(entries[started].record) else { return }
            if case let burst = entries[started].burst, current?.burst !== burst {
                current = (burst, lane == nil ? nil : multiplexer?.time(at: burst.deadline) ?? 0)
            }
            let body = entries[started].record.message.body
            entries[started].startOffset = offset
            entries[started].record.writeHead(to: &output, deadline: current?.deadline)
            offset = base + Int64(output.count + body.count)
            if body.count <= limit - output.count { output += body } else { unwrittenBody = body[...] }
            entries[started].endOffset = offset
            started += 1
        }
    }
}
