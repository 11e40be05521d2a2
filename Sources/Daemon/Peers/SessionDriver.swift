import Model
import Session
import Systemd

/// Gives a session its links and its timer.
final class SessionDriver: LinkDelegate {
    private(set) var session: Session
    /// Gets every action but `close`, which is carried out here.
    var onAction: ((Session.Action) -> Void)?
    var onLinkLost: ((LinkFailure) -> Void)?
    /// The session's state, or the best kind of link that it has, may have changed.
    var onChange: (() -> Void)?

    private let node: Node
    private var links: [LinkID: GreetedLink] = [:]
    private var reported = (state: SessionState.disconnected, bestKind: LinkAddress.Kind?.none)
    private lazy var timer = Timer(on: node.loop) { [unowned self] in
        settle(session.timerFired(now: node.now))
    }

    init(peer: PeerID, node: Node) {
        self.node = node
        session = Self.makeSession(with: peer, node: node)
        wakeLinksOnOutput()
    }

    /// Only while disconnected. The other side may lead now, and its selects count from its own clock.
    func identityChanged(peer: PeerID) {
        session = Self.makeSession(with: peer, node: node)
        wakeLinksOnOutput()
    }

    private static func makeSession(with peer: PeerID, node: Node) -> Session {
        Session(isLeader: node.id < peer, timing: timing(node), seed: .random(in: 0 ... .max))
    }

    private func wakeLinksOnOutput() {
        session.onOutput = { [unowned self] in for entry in links.values { entry.link.wake() } }
    }

    var activeLink: GreetedLink? { session.activeLink.flatMap { links[$0] } }

    /// Of its links, whether in use yet or not.
    var bestKind: LinkAddress.Kind? { links.values.lazy.map { $0.link.remote.kind }.min() }

    /// Connected, and through no relay.
    var isDirect: Bool {
        if let activeLink { return activeLink.link.remote.kind != .relay }
        return session.state == .connected && !links.values.contains { $0.link.remote.kind == .relay }
    }

    func attach(_ greeted: GreetedLink) {
        links[greeted.link.id] = greeted
        greeted.link.delegate = self
        greeted.link.startTrial()
        settle(session.attach(greeted.link.id, hello: greeted.hello, now: node.now))
    }

    func leave(_ reason: PeerError.Name) { settle(session.leave(reason, now: node.now)) }

    func ping() -> UInt64 {
        defer { timer.fire(noLaterThan: session.deadline) }
        return session.ping(now: node.now)
    }

    /// Closes the links whose address or interface has gone, without waiting for them to time out.
    func interfacesChanged() {
        dropLinks { $0.interface != nil && $0.local.flatMap(node.interfaces.owner) == nil }
    }

    func dropLinks(where isChosen: (Link) -> Bool) {
        for (id, entry) in links where isChosen(entry.link) { settle(session.linkLost(id, now: node.now)) }
    }

    func announceProfile() {
        if let link = activeLink?.link { session.announce(.profile(link.ownProfile)) }
    }

    func settingsChanged() {
        session.timing = Self.timing(node)
        announceProfile()
        for entry in links.values { entry.link.retune() }
    }

    private static func timing(_ node: Node) -> Session.Timing {
        Session.Timing(grace: node.settings.grace, challenge: min(node.settings.linkTimeout / 3, .seconds(2)))
    }

    func link(_ link: Link, received frame: Frame) {
        perform(session.receive(frame, on: link.id, now: node.now))
    }
    func output(for link: Link, limit: Int) -> [UInt8] { session.output(for: link.id, limit: limit) }
    func linkHeardBytes(_ link: Link) { session.bytesArrived(on: link.id, now: node.now) }
    func linkIsIdle(_ link: Link) { settle([]) }

    func link(_ link: Link, failed failure: LinkFailure) {
        var violation: ProtocolViolation?
        if case .violation(let cause) = failure { violation = cause }
        if violation == nil, link.id == session.activeLink { onLinkLost?(failure) }
        settle(session.linkLost(link.id, violation: violation, now: node.now))
    }

    private func perform(_ actions: [Session.Action]) {
        for action in actions {
            guard case .close(let id, let reason) = action else {
                onAction?(action)
                continue
            }
            links.removeValue(forKey: id)?.link.close(reason: reason)
            // A closed link will not report the end of its read.
            node.loop.afterThisEvent { [weak self] in self?.settle([]) }
        }
        guard reported != (session.state, bestKind) else { return }
        reported = (session.state, bestKind)
        onChange?()
    }

    private func settle(_ actions: [Session.Action]) {
        perform(actions)
        session.notifyChannels()
        timer.fire(noLaterThan: session.deadline)
    }
}
