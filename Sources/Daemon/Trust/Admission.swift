import ControlProtocol
import Linux
import Model
import Session

/// Decides whether a greeted link may join its peer's session, and whether a session may go on.
final class Admission {
    /// Each costs a descriptor and up to about 200 KiB. Trusted peers are not counted.
    private static let maxGuestSessions = 256
    /// Keys cost nothing to make. Past this, the peer that was turned away longest ago is no longer shown.
    private static let maxTurnedAway = 64

    private let node: Node
    private let roster: Roster
    private let invitations: Invitations
    private var twinCheck: Greeting?
    /// Oldest first.
    private var turnedAwayIDs: [PeerID] = []

    init(node: Node, roster: Roster, invitations: Invitations) {
        (self.node, self.roster, self.invitations) = (node, roster, invitations)
        invitations.admit = { [unowned self] in admit($0, isAnswered: true) }
        roster.changeObservers.append { [unowned self] in review($0) }
    }

    /// The peers that only a lack of trust keeps out, latest first.
    var turnedAway: [TurnedAway] { turnedAwayIDs.reversed().compactMap { roster.peers[$0]?.turnedAway } }

    /// Returns why the link was closed, if it was.
    @discardableResult
    func admit(_ greeted: GreetedLink, isAnswered: Bool = false) -> Refusal? {
        guard greeted.link.ownID == node.id else {
            greeted.link.close(reason: .stopping)
            return Refusal(.peerUnreachable, "this daemon's identity was reset meanwhile", fix: "try again")
        }
        guard greeted.peer != node.id else { return meetTwin(greeted) }
        let peer = roster.peer(greeted.peer)
        guard let reason = objection(to: greeted, from: peer) else {
            if !greeted.link.isOutgoing { greeted.link.send(.hello(greeted.link.ownHello())) }
            if hasConsent(for: peer) { peer.admittedRun = greeted.hello.run }
            peer.driver.attach(greeted)
            if !greeted.link.isOutgoing, !isAnswered, let invitation = greeted.intent.invitation {
                invitations.announce(invitation, from: peer, name: greeted.hello.profile.name)
            }
            return nil
        }
        if reason == .invitationRequired, greeted.intent.isByUser, !greeted.link.isOutgoing {
            invitations.hold(greeted)
            return nil
        }
        greeted.link.close(reason: reason)
        let label = "\(greeted.hello.profile.name) (\(peer.id.short))"
        peer.log(.debug, "turned \(label) away: \(reason.text)")
        if reason == .wrongMeshKey {
            node.health.raise(.wrongMeshKey(peer.id, label: label), lifetime: .seconds(120))
        }
        if !peer.record.isBlocked,
            [.notTrusted, .meshKeyRequired, .wrongMeshKey, .invitationRequired].contains(reason)
        {
            noteTurnedAway(peer, on: greeted, reason: reason)
        }
        let refusal = peer.record.isBlocked ? peer.blockedRefusal : explain(reason, label: label)
        if reason == .sessionLimit {
            // With room for sessions but none for guests, we would dial again at once.
            if !node.isFull { peer.outreach.turnedAway(reason, isFinal: false) }
        } else if greeted.link.isOutgoing {
            peer.outreach.giveUp(refusal.error)
        }
        return refusal
    }

    /// Anyone can advertise our ID; only TLS shows whether they have our key.
    func checkTwin(at endpoint: Endpoint) {
        do {
            twinCheck = try Greeting(dialling: .ip(endpoint), expecting: node.id, node: node) {
                [unowned self] result in
                if case .success(let greeted) = result { meetTwin(greeted) }
                if case .failure(.refused(.duplicateIdentity)) = result { warnOfTwin(at: .ip(endpoint)) }
            }
        } catch {
            node.log(
                .info,
                "our ID is advertised for \(node.text(.ip(endpoint))), which cannot be dialled: \(error)")
        }
    }

    private func noteTurnedAway(_ peer: Peer, on greeted: GreetedLink, reason: PeerError.Name) {
        peer.turnedAway = TurnedAway(
            id: peer.id, name: greeted.hello.profile.name, address: node.text(greeted.address),
            reason: reason.text,
            time: SystemClock.timestamp, fix: "sudo peerctl trust \(peer.id)")
        turnedAwayIDs.removeAll { $0 == peer.id || roster.peers[$0]?.turnedAway == nil }
        turnedAwayIDs.append(peer.id)
        if turnedAwayIDs.count > Self.maxTurnedAway {
            roster.peers[turnedAwayIDs.removeFirst()]?.turnedAway = nil
        }
    }

    private func objection(to greeted: GreetedLink, from peer: Peer) -> PeerError.Name? {
        guard node.isAwake else { return .sleeping }
        guard !peer.record.isBlocked else { return .notTrusted }
        guard !peer.outreach.isDismissed || greeted.intent.isByUser else { return .disconnected }
        let isOptional =
            greeted.intent.isOptional && !peer.hasSession && !peer.outreach.isWanted
        let isFull = greeted.link.remote.kind == .relay ? node.isFullForRelays : node.isFull
        guard !isOptional || !isFull else { return .sessionLimit }
        let profile = greeted.hello.profile
        guard !peer.record.isTrusted, greeted.link.provenKey(by: profile) == nil else { return nil }
        guard admitsGuest(peer, run: greeted.hello.run) else { return refusal(of: profile) }
        guard peer.hasSession || makeRoomForGuest() else {
            if isOptional { return .sessionLimit }
            peer.log(
                .warning, "turned \(peer.label) away: \(Self.maxGuestSessions) guests are connected already")
            return .busy
        }
        return nil
    }

    private func admitsGuest(_ peer: Peer, run: Nonce) -> Bool {
        node.settings.admit == .anyone || peer.admittedRun == run || hasConsent(for: peer)
            || peer.outreach.isWanted(for: .pair)
    }

    /// Reaching out to a stranger answers the question that `ask` would put. `trusted` needs an outright
    /// invitation, so that a script's message never goes to whoever has taken a name.
    private func hasConsent(for peer: Peer) -> Bool {
        peer.outreach.isWanted(for: .invite)
            || (node.settings.admit == .ask && peer.outreach.isWanted(for: .use))
    }

    private func refusal(of profile: Profile) -> PeerError.Name {
        if node.settings.admit == .ask { return .invitationRequired }
        return node.settings.meshKeys.isEmpty
            ? .notTrusted : profile.meshProofs.isEmpty ? .meshKeyRequired : .wrongMeshKey
    }

    /// Trust that is taken away, or a stricter `Admit`, ends an open session.
    private func review(_ peer: Peer) {
        if let entry = invitations.waiting.first(where: { $0.greeted.peer == peer.id }) {
            if peer.record.isBlocked {
                invitations.end(entry, .declined)
            } else if peer.record.isTrusted || admitsGuest(peer, run: entry.greeted.hello.run) {
                node.loop.afterThisEvent { [invitations] in invitations.end(entry, .accepted) }
            }
        }
        guard let run = peer.run, let profile = peer.profile, !peer.isTrusted, !admitsGuest(peer, run: run)
        else {
            return
        }
        node.loop.afterThisEvent { [self] in
            guard peer.run == run, !peer.isTrusted, !admitsGuest(peer, run: run) else { return }
            peer.log(.info, "closed the session with \(peer.label), which is not trusted")
            peer.outreach.giveUp(explain(refusal(of: profile), label: peer.label).error)
            peer.driver.leave(refusal(of: profile))
        }
    }

    private func explain(_ reason: PeerError.Name, label: String) -> Refusal {
        switch reason {
        case .notTrusted, .meshKeyRequired, .invitationRequired:
            Refusal(
                .notTrusted,
                "\(label) is not trusted, and this daemon has Admit=\(node.settings.admit.rawValue)",
                fix: "use `peerctl trust`, `pair` or `invite`"
                    + (reason == .meshKeyRequired ? ", or give it the mesh key" : ""))
        case .busy:
            Refusal(.busy, "this daemon has \(Self.maxGuestSessions) guests already", fix: "trust that peer")
        default: Refusal(reason, by: label)
        }
    }

    @discardableResult
    private func meetTwin(_ greeted: GreetedLink) -> Refusal {
        let isOurself = greeted.hello.run == node.run
        if !isOurself { warnOfTwin(at: greeted.link.remote) }
        greeted.link.close(reason: isOurself ? .cancelled : .duplicateIdentity)
        return Refusal(.duplicateIdentity, "that is this daemon, or a copy of it")
    }

    private func warnOfTwin(at address: LinkAddress) {
        let place = address.endpoint?.address.description ?? node.text(address)
        node.health.raise(.weAreCloned(seenAt: place), lifetime: .seconds(300))
    }

    /// A guest that is only waiting for its link to come back gives way to one that has a link.
    private func makeRoomForGuest() -> Bool {
        guard roster.active.count >= Self.maxGuestSessions else { return true }
        let guests = roster.active.values.filter { !$0.isTrusted && $0.hasSession }
        guard guests.count >= Self.maxGuestSessions else { return true }
        guard let idle = guests.first(where: { !$0.session.hasLinks }) else { return false }
        idle.driver.leave(.busy)
        return true
    }
}
