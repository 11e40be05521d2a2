import Model

/// Whether UDP reaches a peer, found out by probes that go only while there is something to send.
package struct DatagramPath {
    package enum Route { case datagram, link, hold }

    /// How long messages are held for the first answer.
    private static let longestHold = Duration.milliseconds(300)
    package static let probeInterval = Duration.milliseconds(60)
    private static let refreshAfter = Duration.seconds(1)
    private static let validFor = Duration.seconds(3)

    private var lastAnswer: Instant?
    private var lastProbe: Instant?
    /// When the present run of unanswered probes began.
    private var askingSince: Instant?

    package init() {}

    /// Call before `route`. True if a probe should go now.
    package mutating func shouldProbe(now: Instant) -> Bool {
        if let lastAnswer, now - lastAnswer < Self.refreshAfter { return false }
        let since = askingSince ?? now
        askingSince = since
        let interval = now - since < Self.validFor ? Self.probeInterval : Self.refreshAfter
        guard lastProbe.map({ now - $0 >= interval }) ?? true else { return false }
        lastProbe = now
        return true
    }

    package mutating func answered(now: Instant) { (lastAnswer, askingSince) = (now, nil) }

    package func route(now: Instant) -> Route {
        if let lastAnswer, now - lastAnswer < Self.validFor { return .datagram }
        return askingSince.map { now - $0 < Self.longestHold } ?? true ? .hold : .link
    }
}
