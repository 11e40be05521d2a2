import ControlProtocol
import Discovery
import Linux
import Model
import Routing
import Session
import Store
import Systemd

/// All that we know of one key, and our session with it.
final class Peer {
    /// A guest gets this many bytes a second, and each message counts as at least `guestMessageCost`.
    private static let guestRate = 1 << 20
    private static let guestMessageCost = 1 << 10
    private static let maxAddresses = 4
    /// How long it stays listed after losing its link: as long as a nearby peer has to answer.
    private static let linger = Duration.seconds(9)

    let id: PeerID
    let driver: SessionDriver
    private(set) lazy var outreach = Outreach(peer: self, node: node)
    var record: KnownPeer { didSet { if record != oldValue { noteChange() } } }
    var nearby: NearbyPeer? {
        didSet {
            // Losing sight of it or of an address is no reason to dial sooner, and would undo the pause after
            // its goodbye.
            if let nearby,
                nearby.run != oldValue?.run || !Set(nearby.endpoints).isSubset(of: oldValue?.endpoints ?? [])
            {
                outreach.dialer.plan.reset()
            }
            noteChange()
        }
    }
    /// Those of `nearby` that have to be dialled through the interface where they are heard; see `RouteOverrides`.
    var forcedEndpoints: [Endpoint] = [] { didSet { if forcedEndpoints != oldValue { noteChange() } } }
    var bluetooth: BluetoothEndpoint? { didSet { if bluetooth != oldValue { noteChange() } } }
    /// What it said of itself when `bluetooth` was first dialled, in place of a fuller advertisement.
    var introduction: Profile? { didSet { if introduction != oldValue { noteChange() } } }
    /// The ways to it that relays offer, shortest first.
    var routes: [Route] = [] { didSet { if routes != oldValue { noteChange() } } }
    /// Until it is let in, or the user decides about it. Set by `Admission`, which bounds how many have one.
    var turnedAway: TurnedAway? { didSet { if turnedAway != oldValue { noteChange() } } }
    /// The run of it that a user has let in, for as long as this session lasts.
    var admittedRun: Nonce?
    /// From inside TLS, while there is a session.
    private(set) var profile: Profile?
    private(set) var roundTrip: Duration?

    let node: Node
    private let handlers: PeerHandlers
    private var pings: [(token: UInt64, answered: (Duration) -> Void)] = []
    private var allowance = TokenBucket(perSecond: Peer.guestRate, burst: .seconds(4))
    private var messagesAndProbes: UInt64 = 0
    private var wasConnected = false
    private var hasReconfirmed = false
    private lazy var update = CoalescedTask(loop: node.loop) { [unowned self] in refresh() }
    private lazy var lingering = Timer(on: node.loop) { [unowned self] in refresh() }

    init(record: KnownPeer, node: Node, handlers: PeerHandlers) {
        (id, self.record, self.node, self.handlers) = (record.id, record, node, handlers)
        driver = SessionDriver(peer: id, node: node)
        driver.onAction = { [unowned self] in handle($0) }
        driver.onChange = { [unowned self] in refresh() }
        driver.onLinkLost = { [unowned self] in log(.info, "lost the link to \(label): \($0)") }
        outreach.dialer.onGreeted = { handlers.onDialled?($0) }
        outreach.dialer.onFailure = { [unowned self] in dialFailed($0, intent: $1) }
    }

    var session: Session { driver.session }
    var isConnected: Bool { session.state == .connected }
    /// Connected, or between two links.
    var hasSession: Bool { session.state != .disconnected }
    var hasEverConnected: Bool { isConnected || record.lastSeen != nil }
    var run: Nonce? { driver.activeLink?.hello.run }
    var holdsMeshKey: Bool { node.meshFingerprints.contains(record.meshKey) }
    var isTrusted: Bool { record.isTrusted || holdsMeshKey }

    /// `peer.list` shows it: it has been found, and not since lost.
    var isPresent: Bool { !record.isBlocked && (isSeen || isConnected || lingering.deadline != nil) }

    /// While connected it is the name given inside TLS; otherwise it may be a mere advertisement's.
    var name: DisplayName? { isConnected ? record.name : advertisedName ?? record.name ?? turnedAway?.name }

    /// As messages cite it: `bob (k5qw3ab7)`.
    var label: String { name.map { "\($0) (\(id.short))" } ?? id.short }

    /// Only while connected. `answered` is dropped if the session ends first.
    func ping(answered: @escaping (Duration) -> Void) { pings.append((driver.ping(), answered)) }

    /// From when we take its next message or request. Only a guest ever has to wait.
    var readyAt: Instant { isTrusted ? .zero : allowance.readyAt }

    /// Changes whenever the session is used, by datagrams too. Heartbeats do not count.
    var uses: UInt64 { messagesAndProbes &+ (session.multiplexer?.received ?? 0) }

    func spend(_ bytes: Int) {
        messagesAndProbes += 1
        if !isTrusted { allowance.spend(max(bytes, Self.guestMessageCost), now: node.now) }
    }

    func noteChange() { update.schedule() }

    /// What a live session shows of it stays.
    func forget() {
        (record, admittedRun, outreach.isDismissed) = (KnownPeer(id: id), nil, false)
        turnedAway = nil
        profile.map(adopt)
    }

    /// Call when the user decides about it. If it has never connected, this keeps the name that the user was
    /// shown. That may be a mere advertisement's, so it is never pinned, and only a link replaces it.
    func rememberName() {
        guard record.isChosen, !hasEverConnected, let name = turnedAway?.name ?? advertisedName else {
            return
        }
        record.name = name
    }

    /// Our own network has changed.
    func networkChanged() {
        driver.interfacesChanged()
        if driver.bestKind == .bluetooth { driver.announceProfile() }
        noteChange()
    }

    func settingsChanged() {
        driver.settingsChanged()
        checkMeshKey()
        noteChange()
    }

    private func refresh() {
        if wasConnected != isConnected {
            wasConnected.toggle()
            record.lastSeen = SystemClock.timestamp
            lingering.fire(at: isConnected ? nil : node.now + Self.linger)
            if !isConnected { handlers.onDoubt?(id) }
        }
        if !hasSession {
            (profile, pings, admittedRun) = (nil, [], nil)
            lingering.fire(at: nil)
        }
        if isConnected || record.isTrusted || record.isBlocked || node.settings.admit == .anyone {
            turnedAway = nil
        }
        if record.isBlocked { node.health.clearAll(about: id) }
        outreach.update()
        handlers.onChange?(self)
    }

    private func handle(_ action: Session.Action) {
        switch action {
        case .activated(_, let hello): activated(with: hello)
        case .channelOpened(let channel): handlers.onChannel?(channel, self)
        case .profileChanged(let profile): adopt(profile)
        case .probeAnswered:
            messagesAndProbes += 1
            handlers.onProbeAnswer?(self)
        case .invited(let invitation): handlers.onInvitation?(invitation, self)
        case .pairing(let step): handlers.onPairingStep?(step, self)
        case .answered(let token, let duration):
            roundTrip = duration
            let answered = pings.prefix { $0.token <= token }
            pings.removeFirst(answered.count)
            for ping in answered { ping.answered(duration) }
        case .dismissed(let reason): dismissed(reason)
        case .cloneRefused:
            node.health.raise(.peerIsCloned(self), lifetime: .seconds(120))
            // We may have met it while dialling for a better kind of link.
            outreach.dialer.plan.unwanted(now: node.now, luck: .random(in: 0...1))
        case .violated(let violation):
            log(.warning, "closed the link to \(label), which broke the protocol: \(violation)")
            outreach.dialer.plan.pause(until: node.now + .seconds(2))
        case .frozen: log(.warning, "closed the link to \(label), whose daemon has stopped answering")
        case .stuck:
            log(
                .warning,
                "ended the session with \(label), whose links keep failing before they deliver anything")
        case .close: break
        }
    }

    private func activated(with hello: Hello) {
        guard let link = driver.activeLink else { return }
        adopt(hello.profile)
        // Ours may have changed since our hello.
        driver.announceProfile()
        outreach.connected(by: link)
        hasReconfirmed = false
        node.counters.links += 1
        node.health.clear(.incompatibleVersion, .wrongMeshKey, about: id.description)
        let address = node.text(link.address)
        if link.listeningAddress?.kind == .ip {
            record.addresses = Array(([address] + record.addresses).withoutRepeats.prefix(Self.maxAddresses))
        }
        noteChange()
        if link.intent.isByAddress { record.isByAddress = true }
        log(.info, "connected to \(label) \(link.link.remote.kind == .relay ? "" : "at ")\(address)")
        handlers.onLink?(self)
    }

    private func adopt(_ profile: Profile) {
        if profile != self.profile { noteChange() }
        if profile.addresses != self.profile?.addresses ?? [] { outreach.dialer.plan.reset() }
        if self.profile?.isAdvertising == true, !profile.isAdvertising {
            handlers.onGone?(id)
        }
        self.profile = profile
        if bluetooth != nil { introduction = profile }
        (record.name, record.groups) = (profile.name, profile.groups)
        if record.isTrusted, record.pins.isEmpty { record.pin(profile.name.text) }
        checkMeshKey()
    }

    /// Runs before any frame of a new link is read, so what an earlier link proved counts for nothing.
    private func checkMeshKey() {
        guard let profile, let link = driver.activeLink else { return }
        record.meshKey = link.link.provenKey(by: profile)?.fingerprint ?? []
        if !record.meshKey.isEmpty { node.health.clear(.wrongMeshKey, about: id.description) }
    }

    private func dismissed(_ reason: PeerError.Name) {
        let isLeaving = reason == .stopping || reason == .sleeping
        log(
            wasConnected ? .info : .debug,
            isLeaving ? "\(label) is \(reason.text)" : "\(label) closed the link: \(reason.text)")
        guard !isConnected else { return }
        if isLeaving {
            // Even a dial that has sent its hello, which a sleeper would leave unanswered.
            outreach.dialer.abandon()
            handlers.onGone?(id)
            node.loop.afterThisEvent { [self] in
                lingering.fire(at: nil)
                noteChange()
            }
        }
        outreach.turnedAway(reason, isFinal: wasConnected || !outreach.isWantedByUser)
    }

    private func dialFailed(_ failure: LinkFailure, intent: Intent) {
        if case .refused(let reason) = failure {
            outreach.turnedAway(reason, isFinal: intent.isByUser || !outreach.isWantedByUser)
        } else if outreach.dialer.plan.isExhausted {
            if !hasReconfirmed || outreach.isWantedByUser { handlers.onDoubt?(id) }
            hasReconfirmed = true
            if !session.hasLinks { outreach.unreachable() }
        }
        noteChange()
    }

    func log(
        _ level: LogLevel, _ message: @autoclosure () -> String, file: String = #fileID, line: Int = #line
    ) {
        node.log(
            level, message(), ["PEER": id.description, "PEER_NAME": name?.text ?? ""], file: file, line: line)
    }
}
