import Model

/// The time of one call, with one random draw. Delays chosen in the same call share the draw, so what
/// arrived together stays together, in one packet and one wake-up.
struct Moment {
    let now: Instant
    /// From 0 to 1.
    let jitter: Double

    /// The usual pause that keeps hosts from speaking at once (RFC 6762 §5.2, §6).
    var shortDelay: Duration { delay(milliseconds: 20...120) }

    func delay(milliseconds range: ClosedRange<Int>) -> Duration {
        .microseconds(range.lowerBound * 1000 + Int(Double(range.count - 1) * 1000 * jitter))
    }
}
