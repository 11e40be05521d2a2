import ControlProtocol
import Model
import Store

/// The methods that decide who is trusted. Taking trust away holds at once, even if the disk then fails.
struct TrustMethods: MethodGroup {
    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.peerTrust, trust)
        router.on(.peerUntrust, untrust)
        router.on(.peerBlock) { call in
            try change(call, "blocked") { peer in
                (peer.record.isBlocked, peer.record.isTrusted, peer.record.meshKey) = (true, false, [])
                peer.rememberName()
                peer.turnedAway = nil
                peer.outreach.giveUp(peer.blockedError)
                peer.driver.leave(.notTrusted)
            }
        }
        router.on(.peerUnblock) { call in try change(call, "unblocked") { $0.record.isBlocked = false } }
        router.on(.peerForget, forget)
    }

    private func trust(_ call: Call) throws {
        let text: String = try call.params.required("peer")
        guard let id = PeerID(text) else {
            throw PeerError.invalid(
                "trust takes a full peer ID, not \(text.quoted), since anyone can take a name; run `peerctl id` "
                    + "on the other machine, or use `sudo peerctl pair`")
        }
        let peer = try peer(id)
        roster.trust(peer) { call.finish(with: $0.map { ["peer": peer.summary] }) }
    }

    private func untrust(_ call: Call) throws {
        try change(call, "stopped trusting") { peer in
            guard !peer.holdsMeshKey || peer.record.isTrusted else {
                throw PeerError(
                    .declined,
                    "\(peer.label) is trusted because it holds a mesh key; change the key, or use `sudo peerctl block`"
                )
            }
            (peer.record.isTrusted, peer.admittedRun) = (false, nil)
        }
    }

    private func forget(_ call: Call) throws {
        var hadMeshKey = false
        let peer = try apply(call, "forgot") { peer in
            hadMeshKey = peer.holdsMeshKey
            if peer.outreach.isDismissed { peer.outreach.retry() }
            peer.forget()
        }
        var droppedFiles = Result<Int, PeerError>.success(0)
        services.fileQueue.drop(for: peer.id) { droppedFiles = $0 }
        // The database's jobs end in order, so by then the files have been dropped.
        roster.records.save(peer.record) { saved in
            guard call.value(of: saved) != nil, let files = call.value(of: droppedFiles) else { return }
            services.outbox.drop(for: peer.id) { dropped in
                call.finish(
                    with: dropped.map {
                        [
                            "peer": peer.summary, "dropped_messages": $0, "dropped_files": files,
                            "mesh_key": hadMeshKey,
                        ]
                    })
            }
        }
    }

    private func change(_ call: Call, _ deed: String, _ body: (Peer) throws -> Void) throws {
        let peer = try apply(call, deed, body)
        roster.records.save(peer.record) { call.finish(with: $0.map { ["peer": peer.summary] }) }
    }

    /// A full ID need not have been seen: a key can be blocked before it comes.
    private func apply(_ call: Call, _ deed: String, _ body: (Peer) throws -> Void) throws -> Peer {
        let peer = try peer(lookup.sender(call.params.required("peer")))
        let (label, wasBlocked) = (peer.label, peer.record.isBlocked)
        try body(peer)
        if wasBlocked, !peer.record.isBlocked { peer.outreach.retry() }
        peer.log(.info, "\(deed) \(label)")
        return peer
    }

    private func peer(_ id: PeerID) throws(PeerError) -> Peer {
        guard id != node.id else { throw .invalid("that is this daemon's own ID; give the other peer's") }
        return roster.peer(id)
    }
}
