import Model
import Store

extension Roster {
    /// Undone if it cannot be stored.
    func trust(_ peer: Peer, completion: @escaping (Result<Void, PeerError>) -> Void) {
        let before = peer.record
        (peer.record.isTrusted, peer.record.isBlocked) = (true, false)
        if peer.hasEverConnected, let name = peer.record.name { peer.record.pin(name.text) }
        peer.rememberName()
        peer.turnedAway = nil
        if !before.isTrusted { peer.outreach.retry() }
        records.save(peer.record) { result in
            switch result {
            case .success: peer.log(.info, "trusted \(peer.label)")
            case .failure:
                // A later block or untrust stands.
                guard peer.record.isTrusted else { break }
                (peer.record.isTrusted, peer.record.isBlocked) = (before.isTrusted, before.isBlocked)
                peer.record.pins = before.pins
            }
            completion(result)
        }
    }
}
