import Model

/// The messages on their way to one peer over one channel, in order, each until its receipt or its deadline.
///
/// On a lane, a message that is refused or withdrawn touches no other. Without one, that aborts the channel,
/// and what has no receipt starts again on a new one, as it does in each new session. The recipient knows a
/// repeat by its order.
package final class MessageSender {
    package enum Outcome: Equatable {
        case delivered
        /// `mayHaveArrived` if a whole copy left whose fate we do not know.
        case failed(PeerError.Name, mayHaveArrived: Bool)
    }

    /// Messages that were sent together. They stay in their array, since copying one costs
    /// more than writing it.
    private final class Burst {
        private(set) var records: [MessageRecord]
        let deadline: Instant
        let isChained: Bool
        /// Nil for a message that has failed, but keeps its place because the recipient will speak for it.
        private let report: ((Range<Int>, Outcome) -> Void)?

        init(
            _ records: [MessageRecord], deadline: Instant, isChained: Bool,
            report: ((Range<Int>, Outcome) -> Void)?
        ) {
            self.records = records
            self.deadline = deadline
            self.isChained = isChained
            self.report = report
        }

        var isWithdrawn: Bool { report == nil }

        /// Frees their bodies, which the owner stops counting, and reports them.
        func end(_ indices: Range<Int>, as outcome: Outcome) {
            if indices.count < records.count { MessageRecord.dropBodies(of: &records, at: indices) }
            report?(indices, outcome)
        }
    }

    private struct Entry {
        let burst: Burst
        let index: Int
        /// Where it starts and ends in the current channel. These hold only for the started entries.
        var startOffset: Int64 = 0
        var endOffset: Int64 = 0
        var leftEarlier = false

        var id: MessageID { burst.records[index].message.id }
        var order: UInt64 { burst.records[index].order }
        var bodyBytes: Int { burst.records[index].message.body.count }

        func fail(_ reason: PeerError.Name) {
            burst.end(index..<index + 1, as: .failed(reason, mayHaveArrived: leftEarlier))
        }
    }

    /// Deadlines this close are met together, since each meeting goes through all the entries.
    private static let deadlineSlack = Duration.milliseconds(20)

    /// No entry is due before this.
    package private(set) var deadline: Instant?

    private let kind: Channel.Kind
    private let laneNumber: Int?
    private var entries = Queue<Entry>()
    private weak var multiplexer: Multiplexer?
    private var channel: Channel?
    private var lane: Lane?
    private var started = 0
    private var unwrittenBody: ArraySlice<UInt8> = []
    private var offset: Int64 = 0
    /// The channel ends in part of a withdrawn message, so nothing can follow on it.
    private var isTorn = false
    /// After a refusal has ended a channel, messages go one at a time, so that each is not
    /// sent many times over.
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
        let burst = Burst(records, deadline: deadline, isChained: isChained, report: report)
        entries.append(contentsOf: records.indices.lazy.map { Entry(burst: burst, index: $0) })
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
        for entry in all.sorted(by: { $0.order < $1.order }) { entries.append(entry) }
    }

    /// Frees the channel. Call it only while idle.
    package func close() { abandonChannel() }

    package func timerFired(now: Instant) {
        guard let deadline, now >= deadline else { return }
        fail(.timeout) { $0.burst.deadline <= now }
        self.deadline = entries.lazy.map { $0.burst.deadline }.min().map { max($0, now + Self.deadlineSlack) }
    }

    package func failAll(_ reason: PeerError.Name) { fail(reason) { _ in true } }

    package func withdraw(_ id: MessageID) { fail(.cancelled) { $0.id == id } }

    package func withdrawChained() { fail(.cancelled, where: \.burst.isChained) }

    package func withdrawUnchained() { fail(.cancelled) { !$0.burst.isChained } }

    /// What `withdrawUnchained` would free, if calls to this have seen no byte leave and no receipt come for
    /// `duration`. Otherwise it is 0.
    package func stalledBytes(for duration: Duration, now: Instant) -> Int {
        guard let order = entries.first?.order else { return 0 }
        guard let lastMove, lastMove.order == order, lastMove.framedBytes == channel?.framedBytes else {
            lastMove = (order, channel?.framedBytes, now)
            return 0
        }
        guard now - lastMove.at >= duration else { return 0 }
        return entries.reduce(0) { $0 + ($1.burst.isChained ? 0 : $1.bodyBytes) }
    }

    // MARK: Failures

    /// The next session carries on, but it can tell only a stored message from a repeat.
    private func sessionEnded() {
        abandonChannel()
        multiplexer = nil
        if kind != .storedMessages { fail(.peerUnreachable, where: \.leftEarlier) }
    }

    private func fail(_ reason: PeerError.Name, where condition: (Entry) -> Bool) {
        func isChosen(_ entry: Entry) -> Bool { !entry.burst.isWithdrawn && condition(entry) }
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
        let record = MessageRecord(Message(id: entry.id, topic: .none, body: []), order: 0)
        let burst = Burst([record], deadline: Instant(microseconds: .max), isChained: false, report: nil)
        return Entry(burst: burst, index: 0, endOffset: entry.endOffset)
    }

    /// Once only withdrawn messages are on it, an abort harms no other, and keeps a later
    /// link from carrying them.
    private func dropChannelIfSpent() {
        guard started > 0 || isTorn, entries.prefix(started).allSatisfy(\.burst.isWithdrawn) else { return }
        abandonChannel()
    }

    private func abandonChannel() {
        guard let channel else { return }
        for index in 0..<started where entries[index].endOffset <= channel.framedBytes {
            entries[index].leftEarlier = true
        }
        if entries.prefix(started).contains(where: \.burst.isWithdrawn) {
            let all = entries
            entries = Queue()
            for entry in all where !entry.burst.isWithdrawn { entries.append(entry) }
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
        while remaining > 0, let first = entries.first {
            let length = runLength(from: 0, limit: remaining)
            entries.removeFirst(length)
            remaining -= length
            first.burst.end(first.index..<first.index + length, as: .delivered)
        }
    }

    /// How many entries, from the one at `position`, follow each other in its burst.
    private func runLength(from position: Int, limit: Int) -> Int {
        let entries = entries
        let first = entries[position]
        var length = 1
        while length < limit, entries[position + length].index == first.index + length,
            entries[position + length].burst === first.burst
        {
            length += 1
        }
        return length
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
        if started == 0, let lane, lane.run != first.id.run { abandonChannel() }
        if channel == nil, let multiplexer {
            lane = laneNumber.map { Lane(number: $0, run: first.id.run) }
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
            guard started < last, fitsLane(entries[started].id) else { return }
            channel.write { start(upTo: last, room: room, in: &$0) }
        }
    }

    /// A message of another run waits for a channel of its own.
    private func fitsLane(_ id: MessageID) -> Bool { lane.map { $0.run == id.run } ?? true }

    /// Starts messages of one burst. Stops once `room` is used, or at a body that does not fit it.
    private func start(upTo last: Int, room: Int, in output: inout [UInt8]) {
        let first = entries[started]
        let records = first.burst.records
        let deadline = lane == nil ? nil : multiplexer?.time(at: first.burst.deadline) ?? 0
        let base = offset - Int64(output.count)
        let limit = output.count + room
        var endOffsets: [Int64] = []
        let most = min(last - started, room / MessageRecord.Prefix.byteCount + 1)
        for index in first.index..<first.index + runLength(from: started, limit: most) {
            guard output.count < limit, fitsLane(records[index].message.id) else { break }
            records[index].writeHead(to: &output, deadline: deadline)
            let body = records[index].message.body
            endOffsets.append(base + Int64(output.count + body.count))
            guard body.count <= limit - output.count else {
                unwrittenBody = body[...]
                break
            }
            output.append(bytes: body)
        }
        Self.place(&entries, from: started, at: offset, endOffsets: endOffsets)
        started += endOffsets.count
        offset = endOffsets.last ?? offset
    }

    private static func place(
        _ entries: inout Queue<Entry>, from position: Int, at offset: Int64, endOffsets: [Int64]
    ) {
        for (step, end) in endOffsets.enumerated() {
            entries[position + step].startOffset = step == 0 ? offset : endOffsets[step - 1]
            entries[position + step].endOffset = end
        }
    }
}
