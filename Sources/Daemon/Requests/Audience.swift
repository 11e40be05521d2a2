import Model

/// The peers that a responder or a stream's listener serves.
struct Audience {
    let allowsGuests: Bool
    /// Nil is any. Naming a guest does not let it in.
    let peers: Set<PeerID>?

    /// Nil if the peer is served.
    func refusal(of peer: Peer) -> PeerError.Name? {
        guard peer.isTrusted || allowsGuests else { return .notTrusted }
        return peers?.contains(peer.id) == false ? .declined : nil
    }
}
