import Model
import Store

/// A user's decisions about a peer. Each holds at once, and its completion is called once it is stored.
extension Roster {
    package typealias Saved = (Result<Void, StoreError>) -> Void

    /// Unlike the others, this is undone if it cannot be stored.
    package func trust(_ peer: Peer, completion: @escaping Saved) {
        let before = peer.record
        peer.record.isTrusted = true
        peer.record.isBlocked = false
        if peer.hasEverConnected, let name = peer.record.name { peer.record.pin(name.text) }
        peer.rememberName()
        peer.turnedAway = nil
        if !before.isTrusted { peer.retryDialling() }
        records.save(peer.record) { result in
            switch result {
            case .success: peer.log(.info, "trusted \(peer.label)")
            case .failure:
                // A later block or untrust stands.
                guard peer.record.isTrusted else { break }
                peer.record.isTrusted = before.isTrusted
                peer.record.isBlocked = before.isBlocked
                peer.record.pins = before.pins
            }
            completion(result)
        }
    }

    /// A peer that holds a mesh key stays trusted.
    package func untrust(_ peer: Peer, completion: @escaping Saved) {
        change(peer, "stopped trusting", completion: completion) {
            peer.record.isTrusted = false
            peer.admittedRun = nil
        }
    }

    package func block(_ peer: Peer, completion: @escaping Saved) {
        change(peer, "blocked", completion: completion) {
            peer.record.isBlocked = true
            peer.record.isTrusted = false
            peer.record.meshKey = []
            peer.rememberName()
            peer.turnedAway = nil
            peer.giveUp(.blocked)
            peer.leave(.notTrusted)
        }
    }

    package func unblock(_ peer: Peer, completion: @escaping Saved) {
        change(peer, "unblocked", completion: completion) { peer.record.isBlocked = false }
    }

    package func forget(_ peer: Peer, completion: @escaping Saved) {
        change(peer, "forgot", completion: completion) {
            peer.endDismissal()
            peer.forget()
        }
    }

    private func change(_ peer: Peer, _ deed: String, completion: @escaping Saved, body: () -> Void) {
        let label = peer.label
        let wasBlocked = peer.record.isBlocked
        body()
        if wasBlocked, !peer.record.isBlocked { peer.retryDialling() }
        peer.log(.info, "\(deed) \(label)")
        records.save(peer.record, completion: completion)
    }
}
