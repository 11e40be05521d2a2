import Model
import Session

/// Dials one peer by the real `DialPlan`, as `Dialer` and `Outreach` do.
final class Dialler {
    private unowned let contact: Contact
    private var plan = DialPlan<Endpoint>()
    private var attempts: [Link] = []
    private var hasReconfirmed = false

    init(for contact: Contact) { self.contact = contact }

    private var daemon: Daemon { contact.daemon }
    private var remembered: [Endpoint] { daemon.machine.disk.addresses[contact.identity] ?? [] }

    private var urgency: DialUrgency? {
        guard daemon.isAwake, !contact.session.hasLinks else { return nil }
        if contact.sending.isAwaited || contact.session.state == .connecting { return .urgent }
        if contact.sending.hasQueued { return .standing }
        return contact.nearby != nil || !contact.world.setup.areGuests ? .background : nil
    }

    /// Something has changed, so past failures say nothing.
    func reset() {
        plan.reset()
        plan.hurry(now: daemon.now)
        advance()
    }

    func advance() {
        guard let urgency else { return abandon { !daemon.isAwake || !$0.hasGreeted } }
        guard !attempts.contains(where: \.hasGreeted) else { return }
        plan.setEndpoints((contact.nearby?.endpoints ?? []) + remembered)
        while let endpoint = plan.start(urgency, now: daemon.now) { attempts.append(dial(endpoint)) }
        daemon.fire(noLaterThan: plan.deadline(urgency))
    }

    /// Outside the plan, and even while connected, as when a user gives an address.
    @discardableResult
    func dial(_ endpoint: Endpoint) -> Link {
        contact.world.log("\(contact) dials \(endpoint.address)")
        let socket = contact.world.network.connect(from: daemon.machine, to: endpoint)
        return Link(on: socket, daemon: daemon, dialler: self)
    }

    func answered(by link: Link) {
        plan.answered(now: daemon.now, urgency ?? .background)
        abandon { $0 !== link && !$0.hasGreeted }
    }

    func finished(_ link: Link, _ outcome: DialOutcome) {
        guard let index = attempts.firstIndex(where: { $0 === link }) else { return }
        plan.finished(attempts.remove(at: index).socket.remote, outcome, now: daemon.now)
        if outcome == .wrongKey { contact.world.tally.count(.wrongKey) }
        if outcome != .connected, plan.isExhausted, !hasReconfirmed || contact.sending.isAwaited {
            hasReconfirmed = true
            daemon.peerMayBeGone(contact.identity, isCertain: false)
        }
        advance()
    }

    func connected(to endpoint: Endpoint) {
        let addresses = [endpoint] + remembered.filter { $0 != endpoint }
        daemon.machine.disk.addresses[contact.identity] = Array(addresses.prefix(4))
        hasReconfirmed = false
        plan.reset()
    }

    func turnedAway(_ reason: PeerError.Name) {
        plan.pause(until: daemon.now + .seconds(reason == .duplicateIdentity ? 30 : 1))
        if reason == .duplicateIdentity { contact.sending.failAll(reason) }
    }

    private func abandon(where isChosen: (Link) -> Bool) {
        for link in attempts where isChosen(link) {
            attempts.removeAll { $0 === link }
            link.close()
            plan.finished(link.socket.remote, .abandoned, now: daemon.now)
        }
    }
}
