import Discovery
import Model
import Session

/// One daemon's side of one peer: the real session, driven as `SessionDriver` and `Peer` drive it.
final class Contact: CustomStringConvertible {
    let identity: Int
    unowned let daemon: Daemon
    var nearby: NearbyPeer?
    private(set) var session: Session
    private(set) var links: [Link] = []
    private(set) lazy var dialler = Dialler(for: self)
    private(set) lazy var sending = Sending(to: self)
    private(set) lazy var receiving = Receiving(from: self)
    private var wasConnected = false

    init(_ identity: Int, of daemon: Daemon) {
        (self.identity, self.daemon) = (identity, daemon)
        session = Self.makeSession(with: identity, daemon: daemon)
    }

    var description: String { "\(daemon)>m\(identity)" }
    var world: World { daemon.world }
    var activeLink: Link? { links.first { $0.id == session.activeLink } }

    func attach(_ link: Link, hello: Hello) {
        // The daemon forgets a guest between sessions.
        if world.setup.areGuests, session.state == .disconnected, world.dice.chance(50) {
            session = Self.makeSession(with: identity, daemon: daemon)
        }
        world.log("\(self) attaches link \(link.id) to \(hello.profile.name)")
        session.onOutput = { [unowned self] in for link in links { link.wake() } }
        links.append(link)
        settle(session.attach(link.id, hello: hello, now: daemon.now))
    }

    func dropLinks() { for link in links { link.fail() } }

    func runTimers() {
        sending.runTimers()
        if let deadline = session.deadline, deadline <= daemon.now {
            settle(session.timerFired(now: daemon.now))
        }
        daemon.fire(noLaterThan: session.deadline)
        dialler.advance()
    }

    func settle(_ actions: [Session.Action]) {
        perform(actions)
        session.notifyChannels()
        daemon.fire(noLaterThan: session.deadline)
        world.referee.inspect(self)
    }

    func perform(_ actions: [Session.Action]) {
        for action in actions { perform(action) }
        let state = session.state
        if wasConnected, state != .connected { daemon.peerMayBeGone(identity, isCertain: false) }
        wasConnected = state == .connected
        if state == .disconnected { receiving.sessionEnded() }
        if !actions.isEmpty { dialler.advance() }
    }

    private func perform(_ action: Session.Action) {
        switch action {
        case .close(let id, let reason):
            world.log("\(self) closes link \(id): \(reason?.text ?? "-")")
            if let index = links.firstIndex(where: { $0.id == id }) {
                links.remove(at: index).close(reason: reason)
            }
        case .activated: activated()
        case .channelOpened(let channel) where channel.kind == .stream:
            world.streams[Int(channel.header[0])].read(from: channel, at: self)
        case .channelOpened(let channel): receiving.accept(channel)
        case .dismissed(let reason) where session.state != .connected:
            if reason == .stopping || reason == .sleeping { daemon.peerMayBeGone(identity, isCertain: true) }
            dialler.turnedAway(reason)
        case .cloneRefused: world.tally.count(.cloneRefused)
        case .frozen: world.tally.count(.frozenPeerDropped)
        case .violated(let violation): world.fail(.protocolKept, "\(self) finds a violation: \(violation)")
        default: break
        }
    }

    private func activated() {
        guard let link = activeLink, let multiplexer = session.multiplexer else { return }
        world.log("\(self) activates link \(link.id), session \(multiplexer.id)")
        world.referee.activated(link, session: multiplexer.id, at: self)
        session.announce(.profile(daemon.hello.profile))
        dialler.connected(to: link.socket.remote)
        sending.use(multiplexer)
    }

    private static func makeSession(with identity: Int, daemon: Daemon) -> Session {
        let (world, setup) = (daemon.world, daemon.world.setup)
        return Session(
            isLeader: world.ids[daemon.machine.identity] < world.ids[identity],
            timing: Session.Timing(grace: setup.grace, challenge: min(setup.linkTimeout / 3, .seconds(2))),
            seed: world.dice.bits())
    }
}
