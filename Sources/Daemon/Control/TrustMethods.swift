import ControlProtocol
import Model
import Store

/// The methods that decide who is trusted.
final class TrustMethods: MethodGroup {
    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.peerTrust, trust)
        router.on(.peerUntrust, untrust)
    }

    private func trust(_ call: Call) throws {
        let text: String = try call.params.required("peer")
        guard let id = PeerID(text) else {
            throw PeerError.invalid(
                "trust takes a full peer ID, not \(text.quoted), since anyone can take a name; run `peerctl id` "
                    + "on the other machine")
        }
        guard id != node.id else {
            throw PeerError.invalid("that is this daemon's own ID; give the other peer's")
        }
        let peer = roster.peer(id)
        let wasTrusted = peer.record.isTrusted
        peer.record.isTrusted = true
        if let name = peer.record.name { peer.record.pin(name.text) }
        save(peer, "trusted", for: call) { peer.record.isTrusted = wasTrusted }
    }

    /// If the disk fails, the peer is still a guest until the daemon restarts.
    private func untrust(_ call: Call) throws {
        let peer = try lookup.known(call.params.required("peer"))
        peer.record.isTrusted = false
        save(peer, "stopped trusting", for: call)
    }

    private func save(_ peer: Peer, _ deed: String, for call: Call, undo: @escaping () -> Void = {}) {
        roster.records.save(peer.record) { [node] result in
            switch result {
            case .success: node.log(.info, "\(deed) \(peer.label)", ["PEER": peer.id.description])
            case .failure: undo()
            }
            call.finish(with: result.map { ["peer": peer.summary] })
        }
    }
}
