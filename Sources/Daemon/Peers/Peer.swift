import ControlProtocol
import Discovery
import Linux
import Model
import Session
import Store
import Systemd

/// What a peer tells the roster that holds it.
protocol PeerDelegate: AnyObject {
    func peerChanged(_ peer: Peer)
    func peer(_ peer: Peer, dialled link: GreetedLink)
    func peerActivatedLink(_ peer: Peer)
    func peer(_ peer: Peer, opened channel: Channel)
    /// It may have gone or, if `isCertain`, has said that it is going.
    func peerMayBeGone(_ peer: Peer, isCertain: Bool)
}

/// All that we know of one key, and our session with it.
final class Peer {
    /// While one is kept, the peer is dialled whatever `AutoConnect` says.
    final class Demand {
        private let peer: Peer

        init(_ peer: Peer) {
            self.peer = peer
            peer.demands += 1
        }

        deinit { peer.demands -= 1 }
    }

    private static let maxAddresses = 4

    let id: PeerID
    let driver: SessionDriver
    let dialer: Dialer
    var record: KnownPeer { didSet { if record != oldValue { noteChange() } } }
    var nearby: NearbyPeer? {
        didSet {
            if nearby?.run != oldValue?.run || nearby?.endpoints != oldValue?.endpoints {
                dialer.plan.reset()
            }
            noteChange()
        }
    }
    /// From inside TLS, while there is a session.
    private(set) var profile: Profile?
    private(set) var roundTrip: Duration?
    private(set) var demands = 0 { didSet { if (demands == 0) != (oldValue == 0) { noteChange() } } }

    private let node: Node
    private unowned let delegate: any PeerDelegate
    private var pings: [(token: UInt64, answered: (Duration) -> Void)] = []
    private var wasConnected = false
    private lazy var update = CoalescedTask(loop: node.loop) { [unowned self] in refresh() }

    init(record: KnownPeer, node: Node, budget: Dialer.Budget, delegate: any PeerDelegate) {
        (id, self.record, self.node, self.delegate) = (record.id, record, node, delegate)
        driver = SessionDriver(peer: id, node: node)
        dialer = Dialer(id: id, node: node, budget: budget)
        driver.onAction = { [unowned self] in handle($0) }
        driver.onChange = { [unowned self] in refresh() }
        driver.onLinkLost = { [unowned self] in log(.info, "lost the link to \(label): \($0)") }
        dialer.onGreeted = { [unowned self] in delegate.peer(self, dialled: $0) }
        dialer.onFailure = { [unowned self] in dialFailed($0) }
    }

    var session: Session { driver.session }
    var isConnected: Bool { session.state == .connected }
    var isPresent: Bool { nearby != nil || isConnected }
    var isTrusted: Bool { record.isTrusted }

    /// While connected it is the name given inside TLS; otherwise it may be a mere advertisement's.
    var name: DisplayName? { isConnected ? record.name : nearby?.name ?? record.name }

    /// As messages cite it: `bob (k5qw3ab7)`.
    var label: String { name.map { "\($0) (\(id.short))" } ?? id.short }

    var subject: EventHub.Subject { .init(id: id, name: name?.text ?? "", isTrusted: isTrusted) }

    var summary: PeerSummary {
        var summary = PeerSummary(id: id)
        summary.name = name?.text ?? ""
        // Retries that nobody waits for do not show, or an unreachable peer would flicker for ever.
        let isDialling = demands > 0 || (urgency != nil && nearby != nil && dialer.lastFailure == nil)
        summary.state = session.state == .disconnected && isDialling ? .connecting : session.state
        summary.nearby = nearby != nil
        summary.trusted = isTrusted
        summary.info = (isConnected ? profile?.info : nearby?.info ?? profile?.info) ?? DiscoveryInfo()
        let inUse = driver.activeLink.map { [$0.listeningEndpoint] } ?? []
        summary.addresses = (inUse + (nearby?.endpoints ?? [])).map(node.interfaces.text).withoutRepeats
        if summary.addresses.isEmpty { summary.addresses = record.addresses }
        summary.path = isConnected ? "direct" : nil
        summary.rtt = isConnected ? roundTrip : nil
        summary.lastSeen = isPresent ? SystemClock.timestamp : record.lastSeen
        return summary
    }

    /// Why there is no link, as the end of a sentence.
    var unreachability: String {
        if let (endpoint, cause) = dialer.lastFailure { return "\(node.interfaces.text(endpoint)): \(cause)" }
        return dialer.plan.isEmpty ? "no address is known for it" : "it is not connected"
    }

    /// Only while connected. `answered` is dropped if the session ends first.
    func ping(answered: @escaping (Duration) -> Void) { pings.append((driver.ping(), answered)) }

    func noteChange() { update.schedule() }

    /// Our own network has changed, so an address that failed may work now.
    func networkChanged() {
        driver.interfacesChanged()
        dialer.plan.reset()
        noteChange()
    }

    private var urgency: DialPlan.Urgency? {
        guard node.isAwake, !session.hasLinks else { return nil }
        if demands > 0 || session.state == .connecting { return .urgent }
        switch node.settings.autoConnect {
        case .yes: return nearby != nil || isTrusted ? .background : nil
        case .trusted: return isTrusted ? .background : nil
        case .no: return nil
        }
    }

    private func refresh() {
        if wasConnected != isConnected {
            wasConnected.toggle()
            record.lastSeen = SystemClock.timestamp
            if !isConnected { delegate.peerMayBeGone(self, isCertain: false) }
        }
        if session.state == .disconnected { (profile, pings) = (nil, []) }
        let urgency = urgency
        if urgency != nil {
            dialer.plan.setEndpoints(
                (nearby?.endpoints ?? []) + record.addresses.compactMap(node.interfaces.endpoint))
        }
        dialer.want(urgency)
        delegate.peerChanged(self)
    }

    private func handle(_ action: Session.Action) {
        switch action {
        case .activated(_, let hello): activated(with: hello)
        case .channelOpened(let channel): delegate.peer(self, opened: channel)
        case .profileChanged(let profile): adopt(profile)
        case .answered(let token, let duration):
            roundTrip = duration
            let answered = pings.prefix { $0.token <= token }
            pings.removeFirst(answered.count)
            for ping in answered { ping.answered(duration) }
        case .dismissed(let reason): dismissed(reason)
        case .cloneRefused: node.health.raise(.peerIsCloned(self), lifetime: .seconds(120))
        case .violated(let violation):
            log(.warning, "closed the link to \(label), which broke the protocol: \(violation)")
            dialer.plan.pause(until: node.now + .seconds(2))
        case .frozen: log(.warning, "closed the link to \(label), whose daemon has stopped answering")
        case .close: break
        }
    }

    private func activated(with hello: Hello) {
        adopt(hello.profile)
        // Ours may have changed since our hello.
        session.announce(node.profile)
        dialer.lastFailure = nil
        dialer.plan.reset()
        node.health.clear(.incompatibleVersion, about: id.description)
        if let link = driver.activeLink {
            let address = node.interfaces.text(link.listeningEndpoint)
            record.addresses = Array(([address] + record.addresses).withoutRepeats.prefix(Self.maxAddresses))
            log(.info, "connected to \(label) at \(address)")
        }
        delegate.peerActivatedLink(self)
    }

    private func adopt(_ profile: Profile) {
        guard profile != self.profile else { return }
        self.profile = profile
        record.name = profile.name
        if record.isTrusted, record.pins.isEmpty { record.pin(profile.name.text) }
        noteChange()
    }

    private func dismissed(_ reason: PeerError.Name) {
        switch reason {
        case .stopping, .sleeping:
            log(.info, "\(label) is \(reason.text)")
            delegate.peerMayBeGone(self, isCertain: true)
            dialer.plan.pause(until: node.now + .seconds(1))
        default:
            log(.info, "\(label) closed the link: \(reason.text)")
            turnedAway(reason)
        }
    }

    private func dialFailed(_ failure: LinkFailure) {
        if case .refused(let reason) = failure {
            turnedAway(reason)
        } else if dialer.plan.isExhausted, session.state != .disconnected || demands > 0 {
            delegate.peerMayBeGone(self, isCertain: false)
        }
        noteChange()
    }

    private func turnedAway(_ reason: PeerError.Name) {
        switch reason {
        case .duplicateIdentity: node.health.raise(.weAreCloned(seenAt: nil), lifetime: .seconds(120))
        case .incompatibleVersion:
            node.health.raise(.incompatibleVersion(id, label: label), lifetime: .seconds(120))
        default: break
        }
        dialer.plan.pause(until: node.now + .seconds([.busy, .protocolError].contains(reason) ? 3 : 30))
    }

    private func log(_ level: LogLevel, _ message: @autoclosure () -> String, line: Int = #line) {
        node.log(level, message(), ["PEER": id.description, "PEER_NAME": name?.text ?? ""], line: line)
    }
}

extension KnownPeer {
    /// The oldest gives way, so that a peer which keeps renaming itself cannot grow the list.
    mutating func pin(_ name: String) {
        if !pins.contains(name) { pins = (pins + [name]).suffix(16) }
    }
}

extension Array where Element: Hashable {
    var withoutRepeats: [Element] {
        var seen: Set<Element> = []
        return filter { seen.insert($0).inserted }
    }
}
