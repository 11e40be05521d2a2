/// A point on a clock that never jumps. Protocol logic is handed one, and never reads a clock.
package struct Instant: Hashable, Comparable, Sendable {
    package static let zero = Instant(microseconds: 0)

    package let microseconds: Int64

    package init(microseconds: Int64) { self.microseconds = microseconds }

    package static func < (a: Instant, b: Instant) -> Bool { a.microseconds < b.microseconds }
    package static func + (a: Instant, b: Duration) -> Instant {
        Instant(microseconds: a.microseconds + b.inMicroseconds)
    }
    package static func - (a: Instant, b: Instant) -> Duration {
        .microseconds(a.microseconds - b.microseconds)
    }

    /// The first of several deadlines, some of which may not be set.
    package static func earliest(_ deadlines: Instant?...) -> Instant? {
        deadlines.lazy.compactMap { $0 }.min()
    }
}
