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

    private struct Reading {
        let time: Int64
        let heardAt: Instant

        func least(at now: Instant) -> Int64 {
            let age = now.microseconds - heardAt.microseconds
            return time + age - age / PeerClock.drift
        }
    }

    private var readings: [Reading] = []
    /// When a link began that has yet to bring a reading.
    private var linkStart: Instant?

    mutating func linkChanged(at start: Instant) { linkStart = start }

    mutating func heard(_ time: SessionTime, now: Instant) {
        let reading = Reading(time: Int64(min(time, 1 << 62)), heardAt: now)
        // A link's first reading was taken after the link began. One that is further ahead than that allows
        // is from before the peer slept. The others stay, since this one may have been long on its way.
        if let start = linkStart.take() { readings.removeAll { $0.least(at: start) > reading.time } }
        if readings.count == Self.remembered { readings.removeFirst() }
        readings.append(reading)
    }

    func hasPassed(_ deadline: SessionTime, now: Instant) -> Bool {
        readings.contains { $0.least(at: now) >= Int64(clamping: deadline) }
    }
}
