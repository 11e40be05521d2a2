import ControlProtocol
import Model
import Session

/// The methods that begin and end sessions at a user's word, and answer what waits for it.
struct InvitationMethods: MethodGroup {
    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.peerInvite, invite)
        router.on(.peerDisconnect, disconnect)
        router.on(.pendingList) {
            $0.reply([
                "pending": services.invitations.waiting.map(\.fields)
                    + services.transfers.offers.map(\.pendingFields)
            ])
        }
        router.on(.pendingAccept) { try answer($0, .accepted) }
        router.on(.pendingDecline) { try answer($0, .declined) }
    }

    private func invite(_ call: Call) throws {
        let context = try call.params.bytes("context") ?? []
        guard context.count <= Limits.contextBytes else {
            throw PeerError(
                .tooLarge,
                "the context has \(context.count) bytes; the limit is \(ByteCount.spoken(Limits.contextBytes))"
            )
        }
        let timeout = try call.timeout(default: .seconds(30))
        let deadline = node.now + timeout
        let invitation = Invitation(context: context, certificates: node.certificates)
        let search = lookup.find(
            try call.params.required("peer"), need: .connection, timeout: timeout, invitation: invitation
        ) { result in
            guard let peer = call.value(of: result.mapError(\.error)) else { return }
            peer.admittedRun = peer.run ?? peer.admittedRun
            if peer.outreach.carried.take() != invitation { peer.session.announce(.invitation(invitation)) }
            call.expire(at: deadline, on: node.loop) {
                PeerError(.peerUnreachable, "\(peer.label) does not answer")
            }
            // The answer comes after the invitation has been read, and shows that we were let in.
            peer.ping { _ in call.reply(["peer": peer.summary]) }
        }
        call.atEnd(search.cancel)
    }

    private func disconnect(_ call: Call) throws {
        let query: String? = try call.params.optional("peer")
        guard try (query != nil) != (call.params.optional("all") ?? false) else {
            throw PeerError.invalid("give either \"peer\" or \"all\"")
        }
        let peers =
            try query.map { [try lookup.known($0)] }
            ?? roster.sorted(roster.active.values.filter { $0.hasSession })
        for peer in peers {
            peer.outreach.isDismissed = true
            peer.outreach.giveUp(peer.explain(.disconnected))
            peer.driver.leave(.disconnected)
        }
        call.reply(["peers": peers.map(\.summary)])
    }

    private func answer(_ call: Call, _ outcome: Invitations.Outcome) throws {
        let id = try call.params.required("id", as: String.self)
        if let offer = services.transfers.offers.first(where: { $0.id == id }) {
            if outcome == .accepted { offer.accept?() } else { offer.stop?(.declined) }
            return call.reply(offer.pendingFields)
        }
        guard let entry = services.invitations.waiting.first(where: { $0.id == id }) else {
            throw PeerError(.notFound, "nothing with the ID \(id.quoted) is waiting; see `peerctl pending`")
        }
        services.invitations.end(entry, outcome)
        call.reply(entry.summary)
    }
}
