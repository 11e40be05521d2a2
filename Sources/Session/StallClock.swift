import Model

/// Measures how long a transfer has been set back without getting any further. A reconnection alone does not
/// restart it, so links that come and go cannot keep a sender waiting for ever.
package struct StallClock {
    /// A link or an attempt that has lasted this long was sound, even if it had nothing to carry.
    package static let soundTime = Duration.seconds(60)

    /// When the present run of setbacks began. Nil if there has been none.
    package private(set) var since: Instant?
    /// How many there have been in that run.
    package private(set) var setbacks = 0
    private var hasProgressed = false
    private var workingSince: Instant?

    package init() {}

    /// Bytes have moved that had not moved before.
    package mutating func progressed() { hasProgressed = true }

    /// There is a link and an attempt.
    package mutating func working(at now: Instant) { workingSince = workingSince ?? now }

    /// The peer is out of reach, its link was replaced, or an attempt has failed.
    package mutating func setBack(at now: Instant) {
        let wasSound = workingSince.map { now - $0 >= Self.soundTime } == true
        if since == nil || hasProgressed || wasSound {
            since = now
            setbacks = 0
        }
        setbacks += 1
        hasProgressed = false
        workingSince = nil
    }

    /// Whether it has been set back again and again, with no progress in between or since.
    package var isStalled: Bool { setbacks > 1 && !hasProgressed }
}
