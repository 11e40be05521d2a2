import Model

/// The messages of one batch that share their options. It gathers each one's outcomes, and
/// says when all are in.
final class SendGroup {
    /// Stands in `table` for a recipient that is a repeat of another.
    private static let noOutcome: Int32 = -1

    let options: SendOptions
    let deadline: Instant
    /// When their time to live runs out.
    let expiry: Instant?
    /// Those of the bodies.
    let sizes: [Int]
    /// Those of the messages' IDs.
    let counters: [UInt64]
    /// Called with the positions of messages that have ended alike.
    var onEnd: ((SendGroup, Range<Int>, Result<[RecipientOutcome], SendFailure>) -> Void)?
    /// Called once, if a recipient has all the messages before all of them have ended.
    var onLag: ((SendGroup) -> Void)?

    private var records: [MessageRecord]
    private var recipientCount = 0
    private var outcomes: [RecipientOutcome] = []
    /// For each message in turn, the index in `outcomes` for each recipient.
    private var table: [Int32] = []
    /// For each recipient, the index of its latest outcome.
    private var latest: [Int32] = []
    private var awaitedCounts: [Int32] = []
    private var deliveredCounts: [Int] = []

    init(_ records: [MessageRecord], options: SendOptions, now: Instant) {
        self.records = records
        self.options = options
        counters = records.indices.map { records[$0].message.id.counter }
        sizes = records.indices.map { records[$0].message.body.count }
        deadline = now + options.timeout
        expiry = options.ttl.map { now + $0 }
    }

    var positions: Range<Int> { counters.indices }

    /// About what it and its requests take in memory, beyond the bodies.
    var overheadBytes: Int { 2048 + 192 * recipientCount + counters.count * (192 + 4 * recipientCount) }

    /// Each recipient takes each message once. A lone one that takes them all is spared a copy.
    func take(_ positions: Range<Int>) -> [MessageRecord] {
        guard recipientCount == 1, positions == self.positions else { return Array(records[positions]) }
        defer { records = [] }
        return records
    }

    func expect(recipients count: Int) {
        recipientCount = count
        if count == 0 { onEnd?(self, positions, .success([])) }
        guard count > 1 else { return }
        table = Array(repeating: Self.noOutcome, count: count * counters.count)
        latest = Array(repeating: Self.noOutcome, count: count)
        awaitedCounts = Array(repeating: Int32(count), count: counters.count)
        deliveredCounts = Array(repeating: 0, count: count)
    }

    func fail(_ failure: SendFailure) { onEnd?(self, positions, .failure(failure)) }

    /// Each recipient must be recorded once for each message. Nil is for a recipient that is a repeat.
    func record(_ outcome: RecipientOutcome?, for recipient: Int, at positions: Range<Int>) {
        var outcome = outcome
        // One that has stopped listening since it last told its filters is no subscriber, and so no failure.
        // Nor is one whose rules refuse the topic.
        if case .subscribers = options.recipients.choice {
            switch outcome?.failure {
            case .refused(.noListener, _, _), .notAllowed: outcome = nil
            default: break
            }
        }
        // With one recipient there is nothing to gather.
        if recipientCount == 1 { return onEnd?(self, positions, .success(outcome.map { [$0] } ?? [])) ?? () }
        let entry = outcome.map { index(of: $0, for: recipient) } ?? Self.noOutcome
        var ended: Range<Int>?
        for position in positions {
            table[position * recipientCount + recipient] = entry
            awaitedCounts[position] -= 1
            guard awaitedCounts[position] == 0 else { continue }
            if let run = ended, run.upperBound == position,
                row(position) == row(run.lowerBound)
            {
                ended = run.lowerBound..<position + 1
            } else {
                ended.map(end)
                ended = position..<position + 1
            }
        }
        ended.map(end)
        guard outcome?.status == .delivered else { return }
        deliveredCounts[recipient] += positions.count
        if deliveredCounts[recipient] == counters.count, awaitedCounts.contains(where: { $0 > 0 }) {
            onLag.take()?(self)
        }
    }

    private func index(of outcome: RecipientOutcome, for recipient: Int) -> Int32 {
        if latest[recipient] == Self.noOutcome || !outcome.isSameSuccess(as: outcomes[Int(latest[recipient])])
        {
            latest[recipient] = Int32(outcomes.count)
            outcomes.append(outcome)
        }
        return latest[recipient]
    }

    private func row(_ position: Int) -> ArraySlice<Int32> {
        table[position * recipientCount..<(position + 1) * recipientCount]
    }

    private func end(_ positions: Range<Int>) {
        let result = row(positions.lowerBound).compactMap { $0 == Self.noOutcome ? nil : outcomes[Int($0)] }
        onEnd?(self, positions, .success(result))
    }
}
