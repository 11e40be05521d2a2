import Model
import Session

/// Decides whether a peer is dialled and how hard, and what follows when it turns us away.
final class Outreach {
    struct Entry {
        let purpose: Demand.Purpose
        let invitation: Invitation?
        let onRefusal: (PeerError) -> Void
    }

    let dialer: Dialer
    /// The invitation that went with the hello of the active link.
    var carried: Invitation?
    /// A user on either side has ended the session; nothing dials until one acts again.
    var isDismissed = false
    /// Why it last turned us away, until a link is made.
    private(set) var refusal: PeerError.Name?

    /// A link, or a refusal, has shown whether it holds one of our present mesh keys.
    var isExamined = false

    private unowned let peer: Peer
    private let node: Node
    private var demands: [ObjectIdentifier: Entry] = [:]
    private var counts: [Demand.Purpose: Int] = [:]

    init(peer: Peer, node: Node) {
        (self.peer, self.node) = (peer, node)
        dialer = Dialer(expecting: peer.id, node: node)
        dialer.intent = { [unowned self] in
            Intent(
                isByUser: isWantedByUser,
                isOptional: !isWanted && !needsExamining && !peer.hasSession,
                invitation: demands.values.lazy.compactMap(\.invitation).first)
        }
        dialer.onWait = { [unowned peer] in peer.noteChange() }
    }

    var isDialling: Bool { urgency != nil }
    var isWanted: Bool { !demands.isEmpty }
    var isWantedByUser: Bool { isWanted(for: .use, .invite, .pair) }

    func isWanted(for purposes: Demand.Purpose...) -> Bool {
        purposes.contains { counts[$0, default: 0] > 0 }
    }

    /// Retries that nobody waits for do not show, or an unreachable peer would flicker for ever.
    var showsAsConnecting: Bool {
        isWantedByUser
            || (peer.isSeen && dialer.lastFailure == nil && refusal == nil && !dialer.plan.isUnwanted
                && isDialling)
    }

    /// Why there is no link, as the end of a sentence.
    var obstacle: String {
        if dialer.isAwaitingAnswer {
            return "nobody there has answered the invitation (`peerctl pending` shows it)"
        }
        if let refusal { return peer.explain(refusal).message }
        if let failure = dialer.lastFailure { return "\(node.text(failure.address)): \(failure.cause)" }
        return dialer.plan.isEmpty ? "no address is known for it" : "it is not connected"
    }

    func update() {
        if !isWantedByUser { dialer.abandon(where: \.isWaiting) }
        let urgency = urgency
        if urgency != nil {
            let best = peer.driver.bestKind
            let bound = best ?? (urgency == .background && node.isFullForRelays ? .relay : nil)
            let isBetter = { (address: LinkAddress) in bound.map { address.kind < $0 } ?? true }
            dialer.abandon { !$0.hasGreeted && !isBetter($0.link.remote) }
            dialer.plan.setEndpoints(peer.addresses.filter(isBetter))
        }
        dialer.want(urgency)
    }

    /// Something has changed that could help, so past failures and refusals hold no dial back.
    func retry() {
        dialer.plan.reset()
        peer.noteChange()
    }

    /// Every address has failed. A send waits on, but an inviter is told.
    func unreachable() {
        let error = PeerError(.peerUnreachable, "cannot reach \(peer.label): \(obstacle)")
        for demand in demands.values where demand.purpose == .invite { demand.onRefusal(error) }
    }

    func connected(by link: GreetedLink) {
        carried = link.link.isOutgoing ? link.intent.invitation : nil
        (refusal, isDismissed) = (nil, false)
        dialer.forgetFailures()
        isExamined = true
        dialer.plan.reset()
    }

    /// The peer has closed a link. Unless `isFinal`, it knew nothing of what users here want.
    func turnedAway(_ reason: PeerError.Name, isFinal: Bool) {
        guard reason != .sessionLimit else {
            return dialer.plan.unwanted(now: node.now, luck: .random(in: 0...1))
        }
        if let finding = Finding(refusal: reason, by: peer) {
            node.health.raise(finding, lifetime: .seconds(120))
        }
        guard ![.busy, .protocolError, .sleeping, .stopping, .cancelled].contains(reason) else {
            return dialer.plan.pause(until: node.now + .seconds(reason == .protocolError ? 3 : 1))
        }
        refusal = reason
        if reason == .disconnected, isFinal || !isWantedByUser { isDismissed = true }
        // No wish of a user's would change its mind about a clone.
        if isFinal || reason == .duplicateIdentity { giveUp(peer.explain(reason)) }
    }

    /// Fails what users are waiting for, and holds back the next attempt.
    func giveUp(_ error: PeerError) {
        isExamined = true
        dialer.plan.pause(until: node.now + .seconds(isWanted(for: .pair) ? 2 : 30))
        for (key, demand) in demands where demands[key] != nil { demand.onRefusal(error) }
        peer.noteChange()
    }

    /// Only for `Demand`, as is `remove`.
    func add(_ key: ObjectIdentifier, _ entry: Entry) {
        let purpose = entry.purpose
        demands[key] = entry
        counts[purpose, default: 0] += 1
        guard counts[purpose] == 1, !peer.isConnected else { return }
        if purpose != .queue { (isDismissed, refusal) = (false, nil) }
        dialer.plan.reset()
        peer.noteChange()
    }

    func remove(_ key: ObjectIdentifier) {
        guard let purpose = demands.removeValue(forKey: key)?.purpose else { return }
        counts[purpose, default: 0] -= 1
        if counts[purpose] == 0, !peer.isConnected || purpose == .pair { peer.noteChange() }
    }

    private var urgency: DialUrgency? {
        guard node.isAwake, !isDismissed, !peer.record.isBlocked else { return nil }
        if let kind = peer.driver.bestKind {
            // The session takes the newest link, so dialling a better kind is all that it takes to move.
            guard kind != .ip, peer.isConnected, peer.hasAddress(betterThan: kind) else { return nil }
            return (kind == .bluetooth || peer.isNearby) && !dialer.plan.isUnwanted ? .standing : .background
        }
        if isWantedByUser || peer.session.state == .connecting { return .urgent }
        if isWanted || needsExamining { return .standing }
        return isWorthDialling ? .background : nil
    }

    /// A relay carries only for peers that it trusts, and only a link can show that one holds its mesh key.
    private var needsExamining: Bool {
        node.settings.relays && !node.settings.meshKeys.isEmpty && !peer.routes.isEmpty && !peer.isTrusted
            && !isExamined
    }

    /// `AutoConnect` would dial it, with nobody asking.
    var isWorthDialling: Bool {
        let settings = node.settings
        guard settings.autoConnect != .no, !node.isFull else { return false }
        guard !node.isFullForRelays || peer.hasAddress(betterThan: .relay) else { return false }
        guard (peer.advertisedInfo ?? DiscoveryInfo()).contains(all: settings.match) else { return false }
        guard !peer.isTrusted else { return true }
        // Only a link can show whether a stranger holds our mesh key.
        let isWelcome = settings.admit == .anyone && settings.autoConnect == .yes
        return (isWelcome || !settings.meshKeys.isEmpty) && (peer.isSeen || peer.record.isByAddress)
    }
}
