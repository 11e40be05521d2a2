import Links
import Model
import Runtime
import Session

/// Gives a session its links and its timer.
final class SessionDriver: LinkDelegate {
    private(set) var session: Session
    /// Gets every action but `close`, which is carried out here.
    var onAction: ((Session.Action) -> Void)?
    var onLinkLost: ((LinkFailure) -> Void)?
    /// The session's state, or the best kind of link that it has, may have changed.
    var onChange: (() -> Void)?

    /// Set while the session has keys for datagrams.
    var copies: CopyDriver?

    private let localPeer: LocalPeer
    private let memory: MemoryAccount
    private let runtime: Runtime
    private var links: [LinkID: AuthenticatedLink] = [:]
    private var reported = (state: SessionState.disconnected, bestKind: LinkAddress.Kind?.none)
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in
        if let self { settle(session.timerFired(now: runtime.now)) }
    }

    init(peer: PeerID, localPeer: LocalPeer, memory: MemoryAccount) {
        self.localPeer = localPeer
        self.memory = memory
        runtime = localPeer.runtime
        session = Self.makeSession(with: peer, localPeer: localPeer, memory: memory)
        wakeLinksOnOutput()
    }

    /// Call it only while disconnected. The other side may lead now, and its selects
    /// count from its own clock.
    func identityChanged(peer: PeerID) {
        session = Self.makeSession(with: peer, localPeer: localPeer, memory: memory)
        wakeLinksOnOutput()
    }

    private static func makeSession(with peer: PeerID, localPeer: LocalPeer, memory: MemoryAccount) -> Session
    {
        Session(
            isLeader: localPeer.id < peer, timing: timing(localPeer.runtime), memory: memory,
            seed: localPeer.runtime.loop.randomBits())
    }

    private func wakeLinksOnOutput() {
        session.onOutput = { [weak self] in
            guard let self else { return }
            for entry in links.values { entry.link.wake() }
            copies?.noteOutput()
        }
    }

    var activeLink: AuthenticatedLink? { session.activeLink.flatMap { links[$0] } }

    /// Of its links, whether in use yet or not.
    var bestKind: LinkAddress.Kind? { links.values.lazy.map { $0.link.remote.kind }.min() }

    /// Connected, and through no relay.
    var isDirect: Bool {
        if let activeLink { return activeLink.link.remote.kind != .relay }
        return session.state == .connected && !links.values.contains { $0.link.remote.kind == .relay }
    }

    func attach(_ authenticated: AuthenticatedLink) {
        links[authenticated.link.id] = authenticated
        authenticated.link.delegate = self
        authenticated.link.startTrial()
        if authenticated.hello.has(.beats) { authenticated.link.startBeats() }
        settle(session.attach(authenticated.link.id, hello: authenticated.hello, now: runtime.now))
    }

    func leave(_ reason: PeerError.Name) {
        // Receipts that wait for a datagram's answer must not be left behind.
        if session.multiplexer?.releaseHeldFrames() == true { activeLink?.link.flushNow() }
        settle(session.leave(reason, now: runtime.now))
    }

    func receive(_ packet: CopyPacket) { settle(session.receive(packet)) }

    /// Call after frames have been made for anything but a link.
    func notifyChannels() { settle([]) }

    func ping() -> UInt64 {
        defer { timer.fire(noLaterThan: session.deadline) }
        return session.ping(now: runtime.now)
    }

    /// Closes the links whose address or interface has gone, without waiting for them to time out.
    func interfacesChanged() {
        dropLinks { $0.interface != nil && $0.local.flatMap(localPeer.interfaces.owner) == nil }
    }

    func dropLinks(where isChosen: (Link) -> Bool) {
        for (id, entry) in links where isChosen(entry.link) { settle(session.linkLost(id, now: runtime.now)) }
    }

    func announceProfile() {
        if let link = activeLink?.link { session.announce(.profile(link.ownProfile)) }
    }

    func settingsChanged() {
        session.timing = Self.timing(runtime)
        announceProfile()
        for entry in links.values { entry.link.retune() }
    }

    private static func timing(_ runtime: Runtime) -> Session.Timing {
        Session.Timing(
            grace: runtime.settings.grace, challenge: min(runtime.settings.linkTimeout / 3, .seconds(2)))
    }

    func link(_ link: Link, received frame: Frame) {
        perform(session.receive(frame, on: link.id, now: runtime.now))
    }
    func output(for link: Link, limit: Int) -> [UInt8] {
        session.output(for: link.id, limit: limit, now: runtime.now)
    }
    func linkHeardBytes(_ link: Link) { session.bytesArrived(on: link.id, now: runtime.now) }
    func linkIsIdle(_ link: Link) {
        if link.id == session.activeLink { copies?.noteProgress(on: link) }
        settle([])
    }

    func link(_ link: Link, failed failure: LinkFailure) {
        var violation: ProtocolViolation?
        if case .violation(let cause) = failure { violation = cause }
        if violation == nil, link.id == session.activeLink { onLinkLost?(failure) }
        settle(session.linkLost(link.id, violation: violation, now: runtime.now))
    }

    private func perform(_ actions: [Session.Action]) {
        for action in actions {
            guard case .close(let id, let reason) = action else {
                onAction?(action)
                continue
            }
            links.removeValue(forKey: id)?.link.close(reason: reason)
            // A closed link will not report the end of its read.
            runtime.loop.afterThisEvent { [weak self] in self?.settle([]) }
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
