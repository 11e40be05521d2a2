import ControlProtocol
import Mesh
import Model
import Session

/// The methods that begin and end sessions at a user's word, and answer what waits for it.
final class InvitationMethods: MethodGroup {
    let context: MethodContext

    init(_ context: MethodContext) {
        self.context = context
        mesh.invitations.onEvent = { [weak self] in self?.announce($0) }
    }

    func register(with router: Router) {
        router.on(Methods.peerInvite, invite)
        router.on(Methods.peerDisconnect, disconnect)
        router.on(Methods.pendingList) { [self] _, call in
            call.reply { $0.pending = pendingItems(for: call.user).map { $0.describe() } }
        }
        router.on(Methods.pendingAccept) { [self] in
            $1.reply(try pendingItem($0.id, for: $1.user).answer(true))
        }
        router.on(Methods.pendingDecline) { [self] in
            $1.reply(try pendingItem($0.id, for: $1.user).answer(false))
        }
    }

    var snapshot: [Event] { mesh.invitations.waiting.map(\.notice.event) }

    var pendingItems: [PendingItem] {
        mesh.invitations.waiting.map { [mesh] entry in
            PendingItem(id: entry.notice.id, describe: { entry.notice.inFull }) { isAccepted in
                mesh.invitations.end(entry, isAccepted ? .accepted : .declined)
                return entry.notice.summary()
            }
        }
    }

    private func announce(_ event: Invitations.Event) {
        switch event {
        case .received(let notice):
            if notice.isPending {
                runtime.log(
                    .info, "\(notice.name) (\(notice.from.id.short)) invites us; see `peerctl pending`")
            }
            context.events.publish(notice.event)
        case .ended(let notice, let outcome):
            context.events.publish(
                Event(.invitationEnded, about: notice.from, notice.summary(outcome: outcome)))
        }
    }

    private func invite(_ parameters: InviteParameters, _ call: Call<PeerReply>) throws {
        let invitation = Invitation(
            context: parameters.context ?? [], certificates: mesh.localPeer.certificates)
        try checkSize(of: invitation.context, called: "context", limit: Limits.contextBytes)
        let timeout = parameters.timeout ?? .seconds(30)
        let deadline = runtime.now + timeout
        let search = lookup.find(parameters.peer, need: .connection, timeout: timeout, invitation: invitation)
        { [self] result in
            guard let peer = call.value(of: result) else { return }
            peer.deliver(invitation)
            call.expire(at: deadline, on: runtime.loop) {
                PeerError(.peerUnreachable, "\(peer.label) does not answer")
            }
            // The answer comes after the invitation has been read, and shows that we were let in.
            peer.ping { [self] _ in call.reply(reply(about: peer)) }
        }
        call.atEnd(search.cancel)
    }

    private func disconnect(_ parameters: DisconnectParameters, _ call: Call<PeersReply>) throws {
        guard (parameters.peer != nil) != parameters.isAll else {
            throw PeerError.invalid("give either \"peer\" or \"all\"")
        }
        let peers =
            try parameters.peer.map { [try lookup.known($0)] }
            ?? roster.active.values.filter(\.hasSession).sortedByName()
        for peer in peers { peer.disconnect() }
        call.reply(reply(about: peers))
    }

    private func pendingItems(for user: LocalUser) -> [PendingItem] {
        allGroups.flatMap(\.pendingItems).filter {
            $0.topic.map { user.may(.read, on: $0.text) } ?? !user.isLimited
        }
    }

    private func pendingItem(_ id: String, for user: LocalUser) throws(PeerError) -> PendingItem {
        guard let item = pendingItems(for: user).first(where: { $0.id == id }) else {
            throw PeerError(.notFound, "nothing with the ID \(id.quoted) is waiting; see `peerctl pending`")
        }
        return item
    }
}

extension Invitations.Notice {
    fileprivate var event: Event { Event(.invitation, about: from, inFull) }

    fileprivate var inFull: Pending {
        var pending = summary()
        pending.invitation = Pending.Invitation {
            $0.context = context
            $0.certificates = certificates
            $0.time = time
            $0.isPending = isPending
        }
        return pending
    }

    fileprivate func summary(outcome: InvitationOutcome? = nil) -> Pending {
        Pending {
            $0.id = id
            $0.from = from.id
            $0.name = name.text
            $0.outcome = outcome
        }
    }
}
