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
    package static func earliest(_ a: Instant?, _ b: Instant?, _ c: Instant?, _ more: Instant?...) -> Instant?
    {
        more.reduce(earliest(earliest(a, b), c)) { earliest($0, $1) }
    }

    package static func earliest(_ first: Instant?, _ second: Instant?) -> Instant? {
        guard let first, let second else { return first ?? second }
        return min(first, second)
    }
}
