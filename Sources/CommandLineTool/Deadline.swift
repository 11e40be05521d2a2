import Linux
import Model

extension Optional where Wrapped == Instant {
    /// False for a deadline that is not set.
    var hasPassed: Bool { map { SystemClock.now >= $0 } ?? false }
}
