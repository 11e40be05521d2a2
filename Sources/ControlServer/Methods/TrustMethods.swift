import ControlProtocol
import Mesh
import Model

/// The methods that decide who is trusted. Taking trust away holds at once, even if the disk then fails.
final class TrustMethods: MethodGroup {
    let context: MethodContext

    init(_ context: MethodContext) { self.context = context }

    func register(with router: Router) {
        router.on(Methods.peerTrust, trust)
        router.on(Methods.peerUntrust, untrust)
        router.on(Methods.peerBlock) { [self] in change(try peer($0.peer), by: roster.block, for: $1) }
        router.on(Methods.peerUnblock) { [self] in change(try peer($0.peer), by: roster.unblock, for: $1) }
        router.on(Methods.peerForget, forget)
    }

    private func trust(_ parameters: TrustParameters, _ call: Call<PeerReply>) throws {
        guard PeerID(parameters.peer) != nil else {
            throw PeerError.invalid(
                "trust takes a full peer ID, not \(parameters.peer.quoted), since anyone can take a name; "
                    + "run `peerctl id` on the other machine, or use `sudo peerctl pair`")
        }
        let peer = try peer(parameters.peer)
        guard !peer.subject.isRemoved else { throw Refusal.removed.explained(for: peer.label.description) }
        change(peer, by: roster.trust, for: call)
    }

    private func untrust(_ parameters: PeerParameters, _ call: Call<PeerReply>) throws {
        let peer = try peer(parameters.peer)
        guard !roster.policy.vouches(for: peer.id) else {
            let (cause, fix) =
                peer.subject.member == nil
                ? ("Trust= names it", "take it out of that")
                : ("it is a member of the fleet", "run `sudo peerctl fleet remove`")
            throw PeerError(
                .declined, "\(peer.label) is trusted because \(cause); \(fix), or use `sudo peerctl block`")
        }
        guard !peer.holdsMeshKey || peer.record.isTrusted else {
            throw PeerError(
                .declined,
                "\(peer.label) is trusted because it holds a mesh key; change the key, or use `sudo peerctl block`"
            )
        }
        change(peer, by: roster.untrust, for: call)
    }

    private func forget(_ parameters: PeerParameters, _ call: Call<ForgetReply>) throws {
        let peer = try peer(parameters.peer)
        var reply = ForgetReply { $0.heldMeshKey = peer.holdsMeshKey }
        var unfinished = allGroups.count + 1
        let finishPart = { [self] (result: Forgetting) in
            call.value(of: result)?(&reply)
            unfinished -= 1
            guard unfinished == 0 else { return }
            reply.peer = summary(of: peer)
            call.reply(reply)
        }
        roster.forget(peer) { finishPart($0.map { { _ in } }) }
        for group in allGroups { group.forget(peer.id, completion: finishPart) }
    }

    private func change(
        _ peer: Peer, by verb: (Peer, @escaping Roster.Saved) -> Void, for call: Call<PeerReply>
    ) {
        verb(peer) { [self] in call.finish($0) { reply(about: peer) } }
    }

    /// A full ID need not have been seen, so a key can be blocked before it comes.
    private func peer(_ query: String) throws -> Peer {
        let id = try lookup.id(of: query)
        guard id != mesh.localPeer.id else {
            throw PeerError.invalid("that is this daemon's own ID; give the other peer's")
        }
        return roster.peer(id)
    }
}
