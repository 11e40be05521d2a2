import Model

/// When each set of records is next multicast on one path. A set goes out at most once a second
/// (RFC 6762 §6); one that is wanted sooner waits, since the asker may have only just started.
struct AnswerSchedule {
    typealias Kind = OwnRecords.Kind

    private var due: [Kind: Instant] = [:]
    private var restsUntil: [Kind: Instant] = [:]

    var deadline: Instant? { due.values.min() }

    func isResting(_ kind: Kind, at now: Instant) -> Bool { restsUntil[kind].map { now < $0 } ?? false }

    /// Keeps `kinds` together: they wait for the last of them to finish resting.
    mutating func add(_ kinds: Set<Kind>, at wanted: Instant) {
        let time = kinds.compactMap { restsUntil[$0] }.reduce(wanted, max)
        for kind in kinds { due[kind] = min(due[kind] ?? time, time) }
    }

    func kinds(dueBy now: Instant) -> Set<Kind> { Set(due.lazy.filter { $0.value <= now }.map(\.key)) }

    func isWaiting(_ kind: Kind) -> Bool { due[kind] != nil }

    mutating func markSent(_ kinds: Set<Kind>, at now: Instant) {
        for kind in kinds {
            due[kind] = nil
            restsUntil[kind] = now + .seconds(1)
        }
    }

    mutating func endRests() { restsUntil = [:] }
}
