import Links
import Model

/// The links to one peer that have ended with no goodbye.
package struct LinkDrops {
    package static let span = Duration.seconds(600)

    private static let remembered = 100

    package private(set) var total = 0
    package private(set) var lastCause: LinkFailure?

    private var times = Queue<Instant>()

    /// How many there were in the last `span`, up to a hundred.
    package func recentCount(now: Instant) -> Int { times.count { now - $0 < Self.span } }

    mutating func add(_ cause: LinkFailure, now: Instant) {
        total += 1
        lastCause = cause
        if times.count == Self.remembered { _ = times.popFirst() }
        times.append(now)
    }
}
