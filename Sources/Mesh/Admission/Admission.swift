import Links
import Model
import Runtime
import Session

/// Lets an authenticated link join its peer's session if `Policy` and our limits allow that, and ends a
/// session that they no longer allow.
package final class Admission: Service {
    /// Each costs a descriptor and up to about 200 KiB. Trusted peers are not counted.
    private static let maxGuestSessions = 256
    /// Keys cost nothing to make. Past this, the peer that was turned away longest ago is no longer shown.
    private static let maxTurnedAway = 64

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let roster: Roster
    private let invitations: Invitations
    private var ownKeyCheck: Handshake?
    /// Oldest first.
    private var turnedAwayIDs: [PeerID] = []

    init(roster: Roster, invitations: Invitations) {
        self.roster = roster
        self.invitations = invitations
        localPeer = roster.localPeer
        runtime = localPeer.runtime
        invitations.onAccept = { [weak self] in self?.admit($0, isAnswered: true) }
    }

    /// The peers that only a lack of trust keeps out, latest first.
    package var turnedAway: [Peer] {
        turnedAwayIDs.reversed().compactMap { roster.peers[$0] }.filter { $0.turnedAway != nil }
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .dialled(let link): admit(link)
        case .invited(let invitation): invitations.announce(invitation, from: peer, name: peer.name)
        case .changed:
            reviewInvitation(of: peer)
            reviewSession(of: peer)
        default: break
        }
    }

    /// Returns why the link was closed, if it was.
    @discardableResult
    func admit(_ link: AuthenticatedLink, isAnswered: Bool = false) -> Refusal? {
        guard link.link.ownID == localPeer.id else {
            link.link.close(reason: .stopping)
            return .identityWasReset
        }
        guard link.peer != localPeer.id else {
            refuseOwnKey(link)
            return .ownKey
        }
        let peer = roster.peer(link.peer)
        roster.enroller?.examine(link.hello.profile.fleet, of: peer.id)
        if localPeer.isAwake, !peer.record.isBlocked, roster.enroller?.takes(link) == true {
            return .enrolling
        }
        guard let reason = objection(to: link, from: peer) else {
            if !link.link.isOutgoing { link.link.send(.hello(link.link.ownHello())) }
            if roster.policy.isConsent(peer.interest(in: link.hello.run)) {
                peer.admittedRun = link.hello.run
            }
            peer.attach(link)
            if !link.link.isOutgoing, !isAnswered, let invitation = link.intent.invitation {
                invitations.announce(invitation, from: peer, name: link.hello.profile.name)
            }
            return nil
        }
        if reason == .invitationRequired, link.intent.isByUser, !link.link.isOutgoing {
            invitations.hold(link)
            return nil
        }
        return refuse(link, from: peer, reason: reason)
    }

    /// Anyone can advertise our ID, and only TLS shows whether they have our key.
    func checkOwnKey(at endpoint: Endpoint) {
        do {
            ownKeyCheck = try Handshake(dialling: .ip(endpoint), expecting: localPeer.id, from: localPeer) {
                [weak self] result in
                if case .success(let link) = result { self?.refuseOwnKey(link) }
                if case .failure(.refused(.duplicateIdentity)) = result {
                    self?.warnOfOwnKey(at: .ip(endpoint))
                }
            }
        } catch {
            runtime.log(
                .info,
                "our ID is advertised for \(localPeer.interfaces.text(endpoint)), which cannot be dialled: \(error)"
            )
        }
    }

    private func objection(to link: AuthenticatedLink, from peer: Peer) -> PeerError.Name? {
        guard localPeer.isAwake else { return .sleeping }
        let profile = link.hello.profile
        let standing = roster.policy.standing(
            of: peer.record, onLinkThatProvesMeshKey: link.link.provenKey(by: profile) != nil)
        let objection = objection(toSessionWith: peer, as: standing, run: link.hello.run, profile: profile)
        guard standing != .blocked else { return objection }
        guard !peer.isDismissed || link.intent.isByUser else { return .disconnected }
        let isOptional = link.intent.isOptional && !peer.hasSession && !peer.isWanted
        let isFull =
            link.link.remote.kind == .relay ? roster.dialQueue.isFullForRelays : roster.dialQueue.isFull
        guard !isOptional || !isFull else { return .sessionLimit }
        guard objection == nil, standing == .guest, !peer.hasSession, !makeRoomForGuest() else {
            return objection
        }
        if isOptional { return .sessionLimit }
        peer.log(.warning, "turned \(peer.label) away: \(Self.maxGuestSessions) guests are connected already")
        return .busy
    }

    private func objection(toSessionWith peer: Peer, as standing: Standing, run: Nonce, profile: Profile)
        -> PeerError.Name?
    {
        if peer.subject.isRemoved { return .removed }
        let objection = roster.policy.objection(
            toSessionWith: standing, interest: peer.interest(in: run),
            offersMeshKey: !profile.meshProofs.isEmpty)
        guard objection == .notTrusted || objection == .meshKeyRequired, standing != .blocked,
            let ours = roster.policy.fleet?.id, let theirs = profile.fleet.joining ?? profile.fleet.id,
            theirs != ours
        else { return objection }
        return .wrongFleet
    }

    private func refuse(_ link: AuthenticatedLink, from peer: Peer, reason: PeerError.Name) -> Refusal {
        link.link.close(reason: reason)
        peer.log(.debug, "turned \(link.label) away: \(reason.text)")
        if reason == .wrongMeshKey {
            runtime.health.report(.wrongMeshKey(link.label), lifetime: .seconds(120))
        }
        let isBlocked = peer.standing == .blocked
        if !isBlocked,
            [.notTrusted, .meshKeyRequired, .wrongMeshKey, .wrongFleet, .invitationRequired].contains(reason)
        {
            noteTurnedAway(peer, on: link, reason: reason)
        }
        let refusal: Refusal =
            isBlocked
            ? peer.blockage
            : reason == .busy
                ? .tooManyGuests(limit: Self.maxGuestSessions) : ownRefusal(for: reason)
        if reason == .sessionLimit {
            // With room for sessions but none for guests, we would dial again at once.
            if !roster.dialQueue.isFull { peer.noteUnwanted() }
        } else if link.link.isOutgoing {
            peer.giveUp(refusal, as: link.label)
        }
        return refusal
    }

    private func ownRefusal(for reason: PeerError.Name) -> Refusal {
        let policy = roster.policy
        return reason == .notTrusted && policy.fleet != nil ? .notMember : .ours(reason, admit: policy.admit)
    }

    private func noteTurnedAway(_ peer: Peer, on link: AuthenticatedLink, reason: PeerError.Name) {
        peer.turnedAway = Peer.TurnedAway(
            name: link.hello.profile.name, address: peer.text(link.address), reason: reason,
            time: runtime.loop.date)
        turnedAwayIDs.removeAll { $0 == peer.id || roster.peers[$0]?.turnedAway == nil }
        turnedAwayIDs.append(peer.id)
        if turnedAwayIDs.count > Self.maxTurnedAway {
            roster.peers[turnedAwayIDs.removeFirst()]?.turnedAway = nil
        }
    }

    /// Trusting or blocking a peer answers its invitation.
    private func reviewInvitation(of peer: Peer) {
        guard let entry = invitations.waiting.first(where: { $0.link.peer == peer.id }) else { return }
        let standing = roster.policy.standing(of: peer.record, onLinkThatProvesMeshKey: false)
        let hello = entry.link.hello
        if standing == .blocked {
            invitations.end(entry, .declined)
        } else if objection(toSessionWith: peer, as: standing, run: hello.run, profile: hello.profile) == nil
        {
            runtime.loop.afterThisEvent { [invitations] in invitations.end(entry, .accepted) }
        }
    }

    /// Trust that is taken away, or a stricter `Admit`, ends an open session.
    private func reviewSession(of peer: Peer) {
        // Between links, a session still takes datagrams.
        if peer.subject.isRemoved, peer.hasSession, peer.run == nil {
            return runtime.loop.afterThisEvent {
                guard peer.hasSession else { return }
                peer.giveUp(.removed)
                peer.leave(.removed)
            }
        }
        guard let run = peer.run, let profile = peer.profile,
            objection(toSessionWith: peer, as: peer.standing, run: run, profile: profile) != nil
        else { return }
        runtime.loop.afterThisEvent { [self] in
            guard peer.run == run,
                let reason = objection(toSessionWith: peer, as: peer.standing, run: run, profile: profile)
            else { return }
            let cause = reason == .removed ? "removed from the fleet" : "not trusted"
            peer.log(.info, "closed the session with \(peer.label), which is \(cause)")
            peer.giveUp(reason == .removed ? .removed : ownRefusal(for: reason))
            peer.leave(reason)
        }
    }

    private func refuseOwnKey(_ link: AuthenticatedLink) {
        let isOurself = link.hello.run == localPeer.run
        if !isOurself { warnOfOwnKey(at: link.link.remote) }
        link.link.close(reason: isOurself ? .cancelled : .duplicateIdentity)
    }

    private func warnOfOwnKey(at address: LinkAddress) {
        runtime.health.report(.ownKeySeen(place: localPeer.host(address)), lifetime: .seconds(300))
    }

    /// A guest that is only waiting for its link to come back gives way to one that has a link.
    private func makeRoomForGuest() -> Bool {
        guard roster.active.count >= Self.maxGuestSessions else { return true }
        let guests = roster.active.values.filter { $0.standing == .guest && $0.hasSession }
        guard guests.count >= Self.maxGuestSessions else { return true }
        guard let idle = guests.first(where: { !$0.hasLinks }) else { return false }
        idle.leave(.busy)
        return true
    }
}
