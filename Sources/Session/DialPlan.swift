import Model

package enum DialUrgency {
    /// Nothing is waiting on the peer.
    case background
    /// The settings say to keep connected to it, or something is queued for it.
    case standing
    /// A session or a user is waiting.
    case urgent

    fileprivate var longestPause: Duration {
        switch self {
        case .background: .seconds(30)
        case .standing: .seconds(5)
        case .urgent: .seconds(1)
        }
    }

    /// An address that has answered gets longer, so that a busy peer is not given more handshakes.
    fileprivate var staggerOnceAnswered: Duration { self == .background ? .seconds(5) : .seconds(1) }
}

package enum DialOutcome { case connected, abandoned, failed, wrongKey }

/// When to try which of a peer's addresses. They are raced with a stagger, and each backs off alone.
package struct DialPlan<Address: Hashable> {
    private struct Candidate {
        let endpoint: Address
        var lastTried: Instant?
        var failures = 0
        var isInProgress = false
        var barredUntil = Instant.zero

        func due(_ urgency: DialUrgency) -> Instant {
            let pause = min(.milliseconds(100 << min(failures, 10)), urgency.longestPause)
            return max(barredUntil, lastTried.map { $0 + pause } ?? .zero)
        }
    }

    private static var stagger: Duration { .milliseconds(100) }
    private static var wrongKeyPause: Duration { .seconds(5) }
    private static var maxCandidates: Int { 32 }

    private var candidates: [Candidate] = []
    private var nextStart = Instant.zero
    private var pausedUntil = Instant.zero
    private var backgroundPausedUntil = Instant.zero
    private var timesUnwanted = 0

    package init() {}

    package var isEmpty: Bool { candidates.isEmpty }

    /// Every address has failed since the last `reset`.
    package var isExhausted: Bool { candidates.allSatisfy { $0.failures > 0 } }

    /// Best first. What is known of an address that stays in the list is kept.
    package mutating func setEndpoints(_ endpoints: [Address]) {
        let previous = candidates
        candidates = []
        for endpoint in endpoints where index(of: endpoint) == nil && candidates.count < Self.maxCandidates {
            candidates.append(previous.first { $0.endpoint == endpoint } ?? Candidate(endpoint: endpoint))
        }
    }

    package func deadline(_ urgency: DialUrgency) -> Instant? {
        guard let due = candidates.lazy.filter({ !$0.isInProgress }).map({ $0.due(urgency) }).min() else {
            return nil
        }
        let paused = urgency == .background ? max(pausedUntil, backgroundPausedUntil) : pausedUntil
        return max(due, paused, candidates.contains(where: \.isInProgress) ? nextStart : .zero)
    }

    /// The address to dial now, if any. Report how it went with `finished`.
    package mutating func start(_ urgency: DialUrgency, now: Instant) -> Address? {
        guard let deadline = deadline(urgency), now >= deadline else { return nil }
        // The best of those that have failed least, or else the one that has waited longest.
        let rank = { (it: Candidate) in it.failures == 0 ? Instant.zero : it.lastTried ?? .zero }
        let ready = candidates.indices.filter {
            !candidates[$0].isInProgress && candidates[$0].due(urgency) <= now
        }
        guard let index = ready.min(by: { rank(candidates[$0]) < rank(candidates[$1]) }) else { return nil }
        candidates[index].isInProgress = true
        candidates[index].lastTried = now
        nextStart = now + Self.stagger
        return candidates[index].endpoint
    }

    package mutating func answered(now: Instant, _ urgency: DialUrgency) {
        nextStart = now + urgency.staggerOnceAnswered
    }

    /// Something has begun to wait, so a background dial's long stagger no longer holds.
    package mutating func hurry(now: Instant) {
        nextStart = min(nextStart, now + DialUrgency.urgent.staggerOnceAnswered)
    }

    package mutating func finished(_ endpoint: Address, _ outcome: DialOutcome, now: Instant) {
        guard let index = index(of: endpoint) else { return }
        candidates[index].isInProgress = false
        if outcome == .failed || outcome == .wrongKey { candidates[index].failures += 1 }
        if outcome == .wrongKey { candidates[index].barredUntil = now + Self.wrongKeyPause }
    }

    /// The peer itself turned us away, so its other addresses would too.
    package mutating func pause(until instant: Instant) { pausedUntil = instant }

    /// One side has enough sessions. Only background dials wait: 1 to 2 minutes, doubling to 16 to 32.
    /// `jitter`, from 0 to 1, spreads out those who were turned away together.
    package mutating func unwanted(now: Instant, jitter: Double) {
        backgroundPausedUntil = now + .seconds(60 << min(timesUnwanted, 4)) * (1 + jitter)
        timesUnwanted += 1
    }

    package var isUnwanted: Bool { timesUnwanted > 0 }

    /// Something has changed, here or there: past failures say nothing any more.
    package mutating func reset() {
        (pausedUntil, backgroundPausedUntil, timesUnwanted) = (.zero, .zero, 0)
        for index in candidates.indices {
            (candidates[index].failures, candidates[index].barredUntil) = (0, .zero)
        }
    }

    private func index(of endpoint: Address) -> Int? { candidates.firstIndex { $0.endpoint == endpoint } }
}
