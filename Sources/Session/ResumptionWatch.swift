import Model

/// Notices a session whose links keep coming back, and keep dying before they deliver anything. Each would
/// otherwise renew the grace period, and whatever waits on the session would wait for ever.
struct ResumptionWatch {
    /// More than it takes `PathMTU` to try each size.
    private static let maxFruitlessLinks = 8

    private var stall: (peerReceived: UInt64, since: Instant, links: Int)?

    /// Call for each link that resumes the session. `hasBacklog` if it must replay frames.
    mutating func isStuck(peerReceived: UInt64, hasBacklog: Bool, grace: Duration, now: Instant) -> Bool {
        guard hasBacklog, let stall, stall.peerReceived == peerReceived else {
            stall = hasBacklog ? (peerReceived, now, 0) : nil
            return false
        }
        self.stall?.links += 1
        return stall.links + 1 >= Self.maxFruitlessLinks && now - stall.since >= grace
    }
}
