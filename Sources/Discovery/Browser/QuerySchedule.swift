import Model

/// When to browse on one path: at once, then each second, then at doubling intervals (RFC 6762 §5.2).
struct QuerySchedule {
    static let longestPause = Duration.seconds(3600)
    /// The RFC has two. Where a fifth of packets are lost, over a third of exchanges fail.
    static let quickQueries = 5

    private(set) var next: Instant
    private var pause = Duration.zero
    private var askedCount = 0
    private var lastAsked: Instant?
    /// The host whose truncated query has so far been as good as ours.
    private(set) var standIn: IPAddress?

    init(now: Instant) { next = now }

    mutating func restart(now: Instant) {
        next = max(now, lastAsked.map { $0 + .seconds(1) } ?? now)
        pause = .zero
        askedCount = 0
    }

    mutating func markAsked(at moment: Moment) {
        askedCount += 1
        pause =
            askedCount < Self.quickQueries
            ? .seconds(1) + moment.shortDelay : min(pause * 2, Self.longestPause)
        next = moment.now + pause + (pause == Self.longestPause ? moment.shortDelay : .zero)
        lastAsked = moment.now
        standIn = nil
    }

    /// Counts another's query as ours if ours is due soon, and theirs suppresses no answer that we
    /// lack (RFC 6762 §7.3). The echo of our own comes too early to count.
    mutating func overhear(
        _ query: DNSMessage, from source: IPAddress, asking question: DNSQuestion, at moment: Moment,
        isKnown: (DNSRecord) -> Bool
    ) {
        guard next - moment.now <= pause / 2,
            query.questions.isEmpty ? standIn == source : query.questions.contains(question)
        else { return }
        standIn = nil
        guard query.answers.allSatisfy({ $0.name != question.name || isKnown($0) }) else { return }
        if query.flags.contains(.truncated) { standIn = source } else { markAsked(at: moment) }
    }
}
