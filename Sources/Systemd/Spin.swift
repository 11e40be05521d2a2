import Model

/// Decides when the loop polls instead of sleeping. Waking an idle core takes longer than a request
/// takes to pass through the daemon, so while calls follow each other closely, the loop stays awake for
/// a moment after each.
struct Spin {
    private static let duration = Duration.microseconds(200)
    /// Calls that are further apart than this are not flowing.
    private static let longestGap = Duration.milliseconds(1)
    /// A yield that takes this long has given the core to a busy program. A sleeper would have
    /// got it back at once.
    private static let longestYield = Duration.microseconds(500)
    private static let pause = Duration.milliseconds(100)

    private var lastCall = Instant.zero
    private var end = Instant.zero
    private var pausedUntil = Instant.zero

    func isOn(now: Instant) -> Bool { now < end }

    mutating func noteCall(now: Instant) {
        if now - lastCall < Self.longestGap, now >= pausedUntil { end = now + Self.duration }
        lastCall = now
    }

    mutating func noteYield(from start: Instant, to now: Instant) {
        if now - start > Self.longestYield { pausedUntil = now + Self.pause }
    }
}
