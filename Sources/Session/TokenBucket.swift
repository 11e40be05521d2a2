import Model

/// Allows a steady rate, and a burst after a quiet spell.
package struct TokenBucket {
    private let perSecond: Int64
    private let burst: Duration
    /// When all that has been spent is paid off.
    private var settledAt = Instant(microseconds: .min / 2)

    package init(perSecond: Int, burst: Duration) { (self.perSecond, self.burst) = (Int64(perSecond), burst) }

    /// From when spending is allowed again.
    package var readyAt: Instant { settledAt + (.zero - burst) }

    /// May overdraw: the wait comes afterwards.
    package mutating func spend(_ amount: Int, now: Instant) {
        settledAt = max(settledAt, now) + .microseconds(Int64(amount) * 1_000_000 / perSecond)
    }
}
