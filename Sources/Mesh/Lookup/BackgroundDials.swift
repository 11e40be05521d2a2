import Model
import Runtime

/// Dials group members that an unreliable send skipped, so that the next send reaches them. At most one dial
/// runs for each peer.
final class BackgroundDials {
    private enum State {
        case dialling
        case refused(ReachFailure, until: Instant)

        func isCurrent(at now: Instant) -> Bool {
            if case .refused(_, let until) = self { now < until } else { true }
        }
    }

    /// A refusal ends the dialling at once, so without a pause every send would dial again.
    private static let pause = Duration.seconds(3)

    private let loop: any EventLoop
    private let lookup: PeerLookup
    private var states: [PeerID: State] = [:]

    init(loop: any EventLoop, lookup: PeerLookup) {
        self.loop = loop
        self.lookup = lookup
    }

    /// Returns a refusal if every one of them has just given one, so that waiting is of no use.
    func dial(_ peers: [Peer]) -> ReachFailure? {
        let refusals = peers.compactMap { dial($0.id) }
        return refusals.count == peers.count ? refusals.first : nil
    }

    private func dial(_ id: PeerID) -> ReachFailure? {
        switch states[id] {
        case .dialling: return nil
        case .refused(let failure, let until) where loop.now < until: return failure
        case .refused, nil: states[id] = .dialling
        }
        lookup.find(id.description, need: .connection, timeout: Limits.sendTimeout) {
            [weak self] result in
            switch result.failure?.failure {
            case nil, .timedOut: self?.states[id] = nil
            case let failure?: self?.noteRefusal(failure, by: id)
            }
        }
        return nil
    }

    /// Forgets the refusals that have lapsed, since their peers may never be dialled again.
    private func noteRefusal(_ failure: ReachFailure, by id: PeerID) {
        let now = loop.now
        states = states.filter { $0.value.isCurrent(at: now) }
        states[id] = .refused(failure, until: now + Self.pause)
    }
}
