import Model

/// Has the members that a send passed over dialled for the next, once each however many sends there are.
final class Summons {
    private enum State {
        case dialling
        case refused(PeerError, until: Instant)
    }

    /// A refusal ends the dialling at once, so without a pause every send would dial again.
    private static let pause = Duration.seconds(3)

    private let node: Node
    private let lookup: PeerLookup
    private var states: [PeerID: State] = [:]

    init(node: Node, lookup: PeerLookup) { (self.node, self.lookup) = (node, lookup) }

    /// Returns a refusal if every one of them has just given one, so that waiting is of no use.
    func call(_ peers: [Peer]) -> PeerError? {
        let refusals = peers.compactMap { call($0.id) }
        return refusals.count == peers.count ? refusals.first : nil
    }

    private func call(_ id: PeerID) -> PeerError? {
        switch states[id] {
        case .dialling: return nil
        case .refused(let error, let until) where node.now < until: return error
        case .refused, nil: states[id] = .dialling
        }
        lookup.find(id.description, need: .connection, timeout: Limits.sendTimeout) { [unowned self] result in
            states[id] = nil
            if case .failure(let failure) = result, failure.error.name != .timeout {
                states[id] = .refused(failure.error, until: node.now + Self.pause)
            }
        }
        return nil
    }
}
