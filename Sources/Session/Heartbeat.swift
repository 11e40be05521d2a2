import Model

/// Pings that measure the round trip, and notice within 30 s a daemon that is frozen while its kernel
/// still answers for it.
struct Heartbeat {
    private static let idle = Duration.seconds(15)
    private static let answerTimeout = Duration.seconds(12)
    /// How long we may only listen. On a slow link the sender's own ping waits behind its data,
    /// so it relies on ours.
    private static let longestListening = Duration.seconds(5)
    private static let maxRemembered = 64

    private(set) var nextToken: UInt64 = 1
    private var unanswered = Queue<(token: UInt64, sentAt: Instant)>()
    private var lastHeard = Instant.zero
    private var waitingSince: Instant?
    /// When the first bytes came that we have sent nothing after.
    private var listeningSince: Instant?

    /// A ping has gone out and nothing at all has come back.
    var isWaiting: Bool { waitingSince != nil }

    /// When to ping or, if waiting, to give up.
    var deadline: Instant { waitingSince.map { $0 + Self.answerTimeout } ?? lastHeard + Self.idle }

    mutating func heard(now: Instant) { (lastHeard, waitingSince) = (now, nil) }

    mutating func spoke() { listeningSince = nil }

    /// Bytes have come, and we have nothing to send. True if a ping should show that we are alive.
    mutating func listened(now: Instant) -> Bool {
        let since = listeningSince ?? now
        listeningSince = since
        return now - since >= Self.longestListening
    }

    mutating func ping(now: Instant) -> UInt64 {
        waitingSince = waitingSince ?? now
        if unanswered.count == Self.maxRemembered { _ = unanswered.popFirst() }
        unanswered.append((nextToken, now))
        nextToken += 1
        return nextToken - 1
    }

    /// The round trip, unless we have no such ping.
    mutating func pong(_ token: UInt64, now: Instant) -> Duration? {
        guard let index = unanswered.firstIndex(where: { $0.token == token }) else { return nil }
        defer { for _ in 0...index { _ = unanswered.popFirst() } }
        return now - unanswered[index].sentAt
    }
}
