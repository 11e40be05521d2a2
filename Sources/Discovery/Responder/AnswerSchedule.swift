import Model

/// When each set of records is next multicast on one path. A set goes out at most once a second
/// (RFC 6762 §6); one that is wanted sooner waits, since the asker may have only just started.
struct AnswerSchedule {
    typealias Kind = OwnRecords.Kind

    private static let rest = Duration.seconds(1)
    /// A prober takes the name after 750 ms of silence, so it cannot wait out a whole rest.
    private static let restBeforeDefence = Duration.milliseconds(250)

    private var due: [Kind: Instant] = [:]
    private var lastSent: [Kind: Instant] = [:]

    var deadline: Instant? { due.values.min() }

    func isResting(_ kind: Kind, at now: Instant) -> Bool {
        lastSent[kind].map { now < $0 + Self.rest } ?? false
    }

    /// Keeps `kinds` together: they wait for the last of them to finish resting.
    mutating func add(_ kinds: Set<Kind>, at wanted: Instant, isDefence: Bool = false) {
        let rest = isDefence ? Self.restBeforeDefence : Self.rest
        let time = kinds.compactMap { lastSent[$0].map { $0 + rest } }.reduce(wanted, max)
        for kind in kinds { due[kind] = min(due[kind] ?? time, time) }
    }

    func kinds(dueBy now: Instant) -> Set<Kind> { Set(due.lazy.filter { $0.value <= now }.map(\.key)) }

    func isWaiting(_ kind: Kind) -> Bool { due[kind] != nil }

    mutating func markSent(_ kinds: Set<Kind>, at now: Instant) {
        for kind in kinds {
            due[kind] = nil
            lastSent[kind] = now
        }
    }

    mutating func endRests() { lastSent = [:] }
}
