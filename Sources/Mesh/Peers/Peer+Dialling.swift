import Links
import Model
import Session

/// What decides whether a peer is dialled, and how hard.
struct DialPolicy {
    fileprivate let dialer: Dialer
    fileprivate let queue: DialQueue
    fileprivate var demands = Demands()
    /// The invitation that went with the hello of the active link.
    fileprivate var sentInvitation: Invitation?
    /// A user on either side has ended the session, and nothing dials until one acts again.
    fileprivate var isDismissed = false
    /// Why it last turned us away, until a link is made.
    fileprivate var refusal: PeerError.Name?
    /// A link, or a refusal, has shown whether it holds one of our present mesh keys.
    fileprivate var isMeshKeyChecked = false
    fileprivate var hasReportedSilence = false
    /// Our hello has changed, and its next refusal may be the answer to an older one.
    fileprivate var mayRefuseOldHello = false

    init(dialer: Dialer, queue: DialQueue) {
        self.dialer = dialer
        self.queue = queue
    }
}

extension Peer {
    private var dialer: Dialer { dialling.dialer }

    package var isDialling: Bool { urgency != nil }
    package var isAwaitingAnswer: Bool { dialer.isAwaitingAnswer }
    package var dialFailures: [DialFailure] { dialer.failures }
    /// Why it last turned us away, until a link is made.
    package var refusal: PeerError.Name? { dialling.refusal }

    /// Retries that nobody waits for do not show, or an unreachable peer would flicker for ever.
    package var showsAsConnecting: Bool {
        isWantedByUser
            || (isSeen && dialFailures.isEmpty && refusal == nil && !dialer.plan.isUnwanted && isDialling)
    }

    package var obstacle: Obstacle {
        if isAwaitingAnswer { return .awaitingAnswer }
        if let refusal { return .refused(refusal) }
        if let failure = dialFailures.last {
            return .dialFailed(address: text(failure.address), failure.cause)
        }
        return dialer.plan.isEmpty ? .noAddress : .notConnected
    }

    /// Why it is turned away, if its standing is `blocked`.
    var blockage: Refusal { subject.isRemoved ? .removed : .blocked }

    var isDismissed: Bool { dialling.isDismissed }
    var isWanted: Bool { !dialling.demands.entries.isEmpty }
    var isWantedByUser: Bool { isWanted(for: .use) || isWanted(for: .invite) || isWanted(for: .pair) }

    /// `AutoConnect` would dial it, and there is room for its session.
    var isWorthDialling: Bool {
        guard !dialling.queue.isFull, !dialling.queue.isFullForRelays || hasAddress(betterThan: .relay) else {
            return false
        }
        return policy.dialsUnasked(
            standing, info: advertisedInfo ?? DiscoveryInfo(), isAround: isSeen || record.isByAddress)
    }

    func interest(in run: Nonce) -> UserInterest {
        UserInterest(
            wasAdmitted: admittedRun == run, isInviting: isWanted(for: .invite),
            isSending: isWanted(for: .use),
            isPairing: isWanted(for: .pair))
    }

    // MARK: What users do

    /// Something has changed that could help, so past failures and refusals hold no dial back.
    package func retryDialling() {
        forgetBackOff()
        noteChange()
    }

    func retryDiallingWithNewHello() {
        dialling.mayRefuseOldHello = true
        retryDialling()
    }

    /// Call once a search that carried the invitation has found the peer connected.
    package func deliver(_ invitation: Invitation) {
        admittedRun = run ?? admittedRun
        if dialling.sentInvitation.take() != invitation { send(.invitation(invitation)) }
    }

    /// Ends the session, until a user on either side acts.
    package func disconnect() {
        dialling.isDismissed = true
        giveUp(.ours(.disconnected, admit: policy.admit))
        leave(.disconnected)
    }

    func endDismissal() {
        if dialling.isDismissed { retryDialling() }
        dialling.isDismissed = false
    }

    func addDemand(_ entry: Demands.Entry) -> Int {
        let number = dialling.demands.add(entry)
        guard dialling.demands.count(for: entry.purpose) == 1, !isConnected else { return number }
        if entry.purpose != .queue {
            dialling.isDismissed = false
            dialling.refusal = nil
        }
        retryDialling()
        return number
    }

    func removeDemand(_ number: Int) {
        guard let entry = dialling.demands.remove(number), !isWanted(for: entry.purpose) else { return }
        if !isConnected || entry.purpose == .pair { noteChange() }
    }

    // MARK: What the network does

    func followDialer() {
        dialer.onAuthenticated = { [weak self] in self?.announce(.dialled($0)) }
        dialer.onFailure = { [weak self] in self?.dialFailed($0, intent: $1) }
        dialer.onWait = { [weak self] in self?.noteChange() }
        dialer.chooseIntent = { [weak self] in self?.intent ?? Intent() }
    }

    func updateDialling() {
        if !isWantedByUser { dialer.abandon(where: \.isWaiting) }
        let urgency = urgency
        if urgency != nil {
            let bound =
                bestLinkKind ?? (urgency == .background && dialling.queue.isFullForRelays ? .relay : nil)
            let isBetter = { (address: LinkAddress) in bound.map { address.kind < $0 } ?? true }
            dialer.abandon { !$0.hasSentHello && !isBetter($0.link.remote) }
            dialer.plan.setEndpoints(addresses.filter(isBetter))
        }
        dialer.want(urgency)
    }

    func abandonDials() { dialer.abandon() }
    func forgetBackOff() { dialer.plan.reset() }
    func forgetMeshKeyCheck() { dialling.isMeshKeyChecked = false }
    package func pauseDialling(for duration: Duration) { dialer.plan.pause(until: runtime.now + duration) }
    /// One side has enough sessions, so dials that nobody waits for pause for minutes.
    func noteUnwanted() { dialer.plan.unwanted(now: runtime.now, jitter: runtime.loop.jitter()) }

    func noteConnected(by link: AuthenticatedLink) {
        dialling.sentInvitation = link.link.isOutgoing ? link.intent.invitation : nil
        dialling.refusal = nil
        dialling.isDismissed = false
        dialling.isMeshKeyChecked = true
        dialling.hasReportedSilence = false
        dialer.forgetFailures()
        forgetBackOff()
    }

    /// The peer has closed a link. Unless `isFinal`, it knew nothing of what users here want.
    func noteRefusal(_ reason: PeerError.Name, isFinal: Bool) {
        switch reason {
        case .notTrusted where dialling.mayRefuseOldHello, .meshKeyRequired where dialling.mayRefuseOldHello:
            dialling.mayRefuseOldHello = false
            return retryDialling()
        case .sessionLimit: return noteUnwanted()
        case .protocolError: return pauseDialling(for: .seconds(3))
        case .busy, .sleeping, .stopping, .cancelled: return pauseDialling(for: .seconds(1))
        case .duplicateIdentity: runtime.health.report(.ownKeyReported(by: label), lifetime: .seconds(120))
        case .incompatibleVersion: runtime.health.report(.incompatibleVersion(label), lifetime: .seconds(120))
        case .wrongMeshKey: runtime.health.report(.wrongMeshKey(label), lifetime: .seconds(120))
        default: break
        }
        dialling.refusal = reason
        if reason == .disconnected, isFinal || !isWantedByUser { dialling.isDismissed = true }
        // Nothing that a user wants would change its mind about a clone.
        if isFinal || reason == .duplicateIdentity { giveUp(.theirs(reason)) }
    }

    /// Fails what users are waiting for, and holds back the next attempt.
    func giveUp(_ refusal: Refusal, as label: PeerLabel? = nil) {
        dialling.isMeshKeyChecked = true
        pauseDialling(for: .seconds(isWanted(for: .pair) ? 2 : 30))
        failDemands(.refused(refusal, label ?? self.label)) { _ in true }
        noteChange()
    }

    private func dialFailed(_ failure: LinkFailure, intent: Intent) {
        if case .refused(let reason) = failure {
            noteRefusal(reason, isFinal: intent.isByUser || !isWantedByUser)
        } else if dialer.plan.isExhausted {
            if !dialling.hasReportedSilence || isWantedByUser { announce(.unanswered) }
            dialling.hasReportedSilence = true
            // A send waits on, but an inviter is told.
            if !hasLinks { failDemands(.unreachable(label, obstacle)) { $0 == .invite } }
        }
        noteChange()
    }

    private func failDemands(_ failure: ReachFailure, where isChosen: (Demand.Purpose) -> Bool) {
        for number in dialling.demands.entries.keys.sorted() {
            if let entry = dialling.demands.entries[number], isChosen(entry.purpose) {
                entry.onRefusal(failure)
            }
        }
    }

    private func isWanted(for purpose: Demand.Purpose) -> Bool { dialling.demands.count(for: purpose) > 0 }

    private var intent: Intent {
        Intent(
            isByUser: isWantedByUser, isOptional: !isWanted && !needsMeshKeyCheck && !hasSession,
            invitation: dialling.demands.entries.values.lazy.compactMap(\.invitation).first)
    }

    private var urgency: DialUrgency? {
        guard localPeer.isAwake, !isDismissed, standing != .blocked else { return nil }
        if let kind = bestLinkKind {
            // The session takes the newest link, so dialling a better kind is all that it takes to move.
            guard kind != .ip, isConnected, hasAddress(betterThan: kind) else { return nil }
            return (kind == .bluetooth || isNearby) && !dialer.plan.isUnwanted ? .standing : .background
        }
        if isWantedByUser || state == .connecting { return .urgent }
        if isWanted || needsMeshKeyCheck { return .standing }
        return isWorthDialling ? .background : nil
    }

    /// A relay carries only for peers that it trusts, and only a link can show that one holds its mesh key.
    private var needsMeshKeyCheck: Bool {
        !routes.isEmpty && !dialling.isMeshKeyChecked && policy.couldRelayAfterProof(for: standing)
    }
}
