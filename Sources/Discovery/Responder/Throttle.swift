import Model

/// Lets something happen at most once in a period.
struct Throttle {
    private let period: Duration
    private var last: Instant?

    init(period: Duration) { self.period = period }

    mutating func admits(at now: Instant) -> Bool {
        if let last, now < last + period { return false }
        last = now
        return true
    }
}
