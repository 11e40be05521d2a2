import Model

/// A reading of one side's session clock: microseconds since that side began the session.
package typealias SessionTime = UInt64

/// The least that the peer's session clock can read now, known from the readings that it sends.
///
/// A reading has aged on its way, so the estimate is behind by the quickest recent trip, and never ahead.
struct PeerClock {
    /// Few, so that a peer whose clock has paused is soon judged by new ones.
    private static let remembered = 5
    /// Two crystals may differ by one part in this many.
    private static let drift: Int64 = 5000

    private var readings = Queue<(time: Int64, heardAt: Instant)>()
    private var isFromEarlierLink = false

    /// The readings count only until the new link brings one, since either machine may have slept.
    mutating func linkChanged() { isFromEarlierLink = true }

    mutating func heard(_ time: SessionTime, now: Instant) {
        if isFromEarlierLink { readings = Queue() }
        isFromEarlierLink = false
        if readings.count == Self.remembered { _ = readings.popFirst() }
        readings.append((Int64(min(time, 1 << 62)), now))
    }

    func hasPassed(_ deadline: SessionTime, now: Instant) -> Bool {
        readings.indices.contains { index in
            let age = now.microseconds - readings[index].heardAt.microseconds
            return readings[index].time + age - age / Self.drift >= Int64(clamping: deadline)
        }
    }
}
