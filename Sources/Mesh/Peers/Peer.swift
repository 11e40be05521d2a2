import Discovery
import Links
import Model
import Routing
import Runtime
import Session
import Store

/// All that we know of one key, and our session with it.
package final class Peer {
    /// The last link that we refused it for lack of trust.
    package struct TurnedAway: Equatable {
        package let name: DisplayName
        package let address: String
        package let reason: PeerError.Name
        package let time: Timestamp
    }

    private static let maxAddresses = 4
    /// How long it stays listed after losing its link, which is as long as a nearby peer has to answer.
    private static let linger = Duration.seconds(9)

    package let id: PeerID
    /// The buffers of its session count against this.
    package let memory: MemoryAccount
    package internal(set) var record: KnownPeer { didSet { if record != oldValue { reviewSubject() } } }
    /// What `Policy` says of it.
    package private(set) var subject: Subject
    /// It is a member whose session is new, and we have yet to learn what it knows of the fleet. Until then
    /// its channels wait, and it is given no values.
    package private(set) var isCatchingUp = false
    package internal(set) var nearby: NearbyPeer? {
        didSet {
            // Losing sight of it or of an address is no reason to dial sooner, and would undo the pause after
            // its goodbye.
            if let nearby,
                nearby.run != oldValue?.run || !Set(nearby.endpoints).isSubset(of: oldValue?.endpoints ?? [])
            {
                forgetBackOff()
            }
            noteChange()
        }
    }
    /// It lasts until the peer is let in, or the user decides about it. `Admission` bounds how many have one.
    package internal(set) var turnedAway: TurnedAway? {
        didSet { if turnedAway != oldValue { noteChange() } }
    }
    /// From inside TLS, while there is a session.
    package private(set) var profile: Profile?
    package private(set) var roundTrip: Duration?
    package private(set) var drops = LinkDrops()

    /// Those of `nearby` that have to be dialled through the interface where they are heard.
    var forcedEndpoints: [Endpoint] = [] { didSet { if forcedEndpoints != oldValue { noteChange() } } }
    var bluetooth: BluetoothEndpoint? { didSet { if bluetooth != oldValue { noteChange() } } }
    /// What it said of itself when `bluetooth` was first dialled, in place of a fuller advertisement.
    var introduction: Profile? { didSet { if introduction != oldValue { noteChange() } } }
    /// The ways to it that relays offer, shortest first.
    var routes: [Route] = [] { didSet { if routes != oldValue { noteChange() } } }
    /// The run of it that a user has let in, for as long as this session lasts.
    var admittedRun: Nonce?
    /// Only the extension that dials uses this.
    var dialling: DialPolicy

    let localPeer: LocalPeer
    let runtime: Runtime
    package private(set) var policy: Policy
    private(set) weak var roster: Roster?

    let driver: SessionDriver
    /// Only the peer that stands for this daemon has one, in place of links.
    private var loopback: LoopbackDriver?
    private var pings: [(token: UInt64, onAnswer: (Duration) -> Void)] = []
    private var allowance = TokenBucket(perSecond: Quota.bytesPerSecond, burst: .seconds(4))
    private var messagesAndProbes: UInt64 = 0
    private var heldChannels: [Channel] = []
    private var refusalLog = RefusalLog()
    private var recordChecks = TokenBucket(perSecond: 1, burst: .seconds(10))
    /// How it stood when services were last told.
    private var announced: (state: SessionState, subject: Subject)
    private lazy var update = CoalescedTask(loop: runtime.loop) { [weak self] in self?.refresh() }
    private lazy var lingering = Timer(on: runtime.loop) { [weak self] in self?.refresh() }

    init(record: KnownPeer, in roster: Roster) {
        self.record = record
        self.roster = roster
        id = record.id
        localPeer = roster.localPeer
        runtime = localPeer.runtime
        policy = roster.policy
        subject = policy.subject(for: record)
        announced = (.disconnected, subject)
        memory = MemoryAccount(in: runtime.memory)
        driver = SessionDriver(peer: id, localPeer: localPeer, memory: memory)
        dialling = DialPolicy(
            dialer: Dialer(expecting: id, localPeer: localPeer, queue: roster.dialQueue),
            queue: roster.dialQueue)
        driver.onAction = { [weak self] in self?.handle($0) }
        driver.onChange = { [weak self] in self?.refresh() }
        driver.onLinkLost = { [weak self] failure in
            guard let self else { return }
            drops.add(failure, now: runtime.now)
            log(.info, "lost the link to \(label): \(failure)")
        }
        followDialer()
    }

    /// Stands for this daemon, as a trusted peer that is connected until it is told to leave.
    convenience init(ownIn roster: Roster) {
        var record = KnownPeer(id: roster.localPeer.id)
        record.name = roster.localPeer.runtime.settings.name
        record.isTrusted = true
        self.init(record: record, in: roster)
        loopback = LoopbackDriver(memory: memory, loop: runtime.loop) { [weak self] in
            self?.handle(.channelOpened($0))
        }
        reviewSubject()
    }

    // MARK: Who it is

    package var isOwn: Bool { loopback != nil }

    /// A member's is the one that the fleet has signed. Another's is the name given inside TLS while it is
    /// connected, and otherwise it may be a mere advertisement's.
    package var name: DisplayName? {
        subject.member?.name
            ?? (isConnected ? record.name : advertisedName ?? record.name ?? turnedAway?.name)
    }
    package var label: PeerLabel { PeerLabel(id: id, name: name) }
    package var standing: Standing { subject.standing }
    /// The peer as a message that arrives now records it.
    package var sender: Sender {
        Sender(id: id, name: record.name?.text ?? "", isTrusted: standing == .trusted)
    }
    package var holdsMeshKey: Bool { subject.holdsMeshKey }

    // MARK: What it may do

    /// With no `topic`, it says whether the peer may do that on any.
    package func may(_ action: Policy.Action, on topic: String? = nil) -> Policy.Decision {
        policy.decide(action, on: topic, by: subject)
    }

    package func topics(for action: Policy.Action) -> TopicScope { policy.topics(for: action, by: subject) }

    /// Like `may`, for something that the peer has tried. If the rules refuse it, that is logged.
    package func attempt(_ action: Policy.Action, on topic: String) -> Policy.Decision {
        let decision = may(action, on: topic)
        guard decision == .refused(.notAllowed), let name = action.inRules else { return decision }
        if let line = refusalLog.line(refusing: label, name, on: topic, now: runtime.now) {
            log(.warning, line)
        }
        return decision
    }

    /// Call when a session begins, before any of its frames is read.
    package func beginCatchingUp() { isCatchingUp = true }

    /// If it has turned out to be removed, what it wrote is never acted on.
    package func endCatchingUp() {
        guard isCatchingUp, standing != .blocked else { return }
        isCatchingUp = false
        let channels = heldChannels
        heldChannels = []
        for channel in channels where channel.failure == nil {
            roster?.services?.offer(channel, from: self)
            channel.replayChange()
        }
        driver.notifyChannels()
        announce(.trustChanged)
        noteChange()
    }

    package var quota: Quota { policy.quota(of: standing) }

    /// From when we take its next message or request.
    package var readyAt: Instant { quota.isMetered ? allowance.readyAt : .zero }

    package func spend(_ bytes: Int) {
        messagesAndProbes += 1
        if quota.isMetered { allowance.spend(max(bytes, Quota.leastCost), now: runtime.now) }
    }

    // MARK: Its session

    package var state: SessionState { loopback?.state ?? driver.session.state }
    package var isConnected: Bool { state == .connected }
    /// It is connected, or between two links.
    package var hasSession: Bool { state != .disconnected }
    /// It is listed: it has been found, and not since lost.
    package var isPresent: Bool {
        standing != .blocked && (isSeen || isConnected || lingering.deadline != nil)
    }
    package var hasLinks: Bool { driver.session.hasLinks }
    package var activeLink: AuthenticatedLink? { driver.activeLink }
    /// The best kind of its links, whether in use yet or not.
    package var bestLinkKind: LinkAddress.Kind? { driver.bestKind }
    /// The session's channels. Nil while there is no session.
    package var multiplexer: Multiplexer? { loopback?.multiplexer ?? driver.session.multiplexer }
    /// It is listed and has a session, which may be between two links.
    package var isHere: Bool { multiplexer != nil && isPresent }

    var hasEverConnected: Bool { isConnected || record.lastSeen != nil }
    var run: Nonce? { activeLink?.hello.run }
    /// It is connected, and through no relay.
    var isDirect: Bool { driver.isDirect }
    /// Changes whenever the session is used, by datagrams too. Heartbeats do not count.
    var uses: UInt64 { messagesAndProbes &+ (multiplexer?.received ?? 0) }

    /// False while there is no link, so ask when a frame has come, and keep the answer.
    package func supports(_ feature: Feature) -> Bool { isOwn || activeLink?.hello.has(feature) == true }

    /// The share of our recent packets to it that were lost. Only a direct link over IP shows that.
    package var loss: Double? { isConnected ? driver.copies?.measureLoss() : nil }

    /// Times a round trip by the way that a small message takes. Call it only while connected. `onAnswer` is
    /// dropped if the session ends first.
    package func measureRoundTrip(onAnswer: @escaping (Duration) -> Void) {
        guard let multiplexer, supports(.copies) else { return ping(onAnswer: onAnswer) }
        let channel = multiplexer.open(.ping)
        channel.onChange = { [weak self, weak channel, start = runtime.now] in
            guard let self, let failure = channel?.failure, failure != .peerUnreachable else { return }
            roundTrip = runtime.now - start
            onAnswer(runtime.now - start)
        }
    }

    /// The answer shows that the peer has read all that the link was given before. Call it only while
    /// connected. `onAnswer` is dropped if the session ends first.
    package func ping(onAnswer: @escaping (Duration) -> Void) { pings.append((driver.ping(), onAnswer)) }

    /// Sends a frame that is lost with its link.
    func send(_ frame: Frame) { driver.session.announce(frame) }
    func answerProbe() { driver.session.answerProbe() }
    func attach(_ link: AuthenticatedLink) { driver.attach(link) }
    /// Closes every link, and tells the peer why.
    func leave(_ reason: PeerError.Name) {
        loopback?.end()
        driver.leave(reason)
    }
    /// Closes every link without a word. The session waits for a new one.
    package func dropLinks() { driver.dropLinks { _ in true } }

    // MARK: Changes

    func noteChange() { if !isOwn { update.schedule() } }

    /// What a live session shows of it stays.
    func forget() {
        record = KnownPeer(id: id)
        admittedRun = nil
        turnedAway = nil
        profile.map(adopt)
    }

    /// Call when the user decides about it. If it has never connected, this keeps the name that the user was
    /// shown. That may be a mere advertisement's, so it is never pinned, and only a link replaces it.
    func rememberName() {
        guard !hasEverConnected, let name = turnedAway?.name ?? advertisedName else { return }
        record.name = name
    }

    /// Our own network has changed.
    func networkChanged() {
        driver.interfacesChanged()
        if bestLinkKind == .bluetooth { driver.announceProfile() }
        noteChange()
    }

    func settingsChanged(to policy: Policy) {
        self.policy = policy
        if isOwn { record.name = runtime.settings.name }
        driver.settingsChanged()
        checkMeshKey()
        reviewSubject()
    }

    func policyChanged(to policy: Policy, isAffected: Bool) {
        self.policy = policy
        if isAffected { reviewSubject() }
    }

    /// No rule limits this daemon itself. Its users are held to theirs at the control socket.
    private func reviewSubject() {
        let wasTrusted = standing == .trusted
        subject = isOwn ? Subject(id: id, standing: .trusted) : policy.subject(for: record)
        if !wasTrusted, subject.member != nil { forgetBackOff() }
        if let name = subject.member?.name, record.name != nil { record.name = name }
        noteChange()
    }

    /// Call it only while disconnected.
    func ownIdentityChanged() { driver.identityChanged(peer: id) }

    package func log(
        _ level: LogLevel, _ message: @autoclosure () -> String, file: String = #fileID, line: Int = #line
    ) {
        runtime.log(
            level, message(), ["PEER": id.description, "PEER_NAME": name?.text ?? ""], file: file, line: line)
    }

    func announce(_ event: PeerEvent) { roster?.services?.announce(event, of: self) }

    private func refresh() {
        let before = announced
        announced = (state, subject)
        var events: [PeerEvent] = []
        if (before.state == .connected) != isConnected {
            record.lastSeen = runtime.loop.date
            lingering.fire(at: isConnected ? nil : runtime.now + Self.linger)
            if !isConnected { events.append(.linkLost) }
        }
        if !hasSession {
            profile = nil
            pings = []
            isCatchingUp = false
            heldChannels = []
            admittedRun = nil
            lingering.fire(at: nil)
            if before.state != .disconnected { events.append(.sessionEnded) }
        }
        if before.subject != subject { events.append(.trustChanged) }
        if isConnected || record.isTrusted || standing == .blocked || policy.vouches(for: id)
            || policy.admitsUnasked(.guest)
        {
            turnedAway = nil
        }
        if standing == .blocked { runtime.health.clearAll { $0.peer == id } }
        updateDialling()
        roster?.update(self, events: events)
    }

    private func handle(_ action: Session.Action) {
        switch action {
        case .activated(_, let hello): activated(with: hello)
        case .channelOpened(let channel) where channel.kind == .ping: channel.abort(.cancelled)
        case .channelOpened(let channel) where isCatchingUp && channel.kind != .fleetRecords:
            heldChannels = heldChannels.filter { $0.failure == nil } + [channel]
        case .channelOpened(let channel): roster?.services?.offer(channel, from: self)
        case .profileChanged(let profile): adopt(profile)
        case .probeAnswered:
            messagesAndProbes += 1
            announce(.probeAnswered)
        case .invited(let invitation): announce(.invited(invitation))
        case .pairing(let step): announce(.pairing(step))
        case .answered(let token, let duration):
            roundTrip = duration
            let answered = pings.prefix { $0.token <= token }
            pings.removeFirst(answered.count)
            for ping in answered { ping.onAnswer(duration) }
        case .dismissed(let reason): dismissed(reason)
        case .cloneRefused:
            runtime.health.report(.peerIsCloned(label), lifetime: .seconds(120))
            // We may have met the clone while dialling for a better kind of link.
            noteUnwanted()
        case .violated(let violation):
            log(.warning, "closed the link to \(label), which broke the protocol: \(violation)")
            pauseDialling(for: .seconds(2))
        case .frozen: log(.warning, "closed the link to \(label), whose daemon has stopped answering")
        case .stuck:
            log(
                .warning,
                "ended the session with \(label), whose links keep failing before they deliver anything")
        case .close: break
        }
    }

    private func activated(with hello: Hello) {
        guard let link = activeLink else { return }
        adopt(hello.profile)
        record.release = hello.release
        // Our own profile may have changed since our hello.
        driver.announceProfile()
        noteConnected(by: link)
        runtime.health.clear(.incompatibleVersion, .wrongMeshKey, about: id.description)
        let address = text(link.address)
        if link.listeningAddress?.kind == .ip {
            record.addresses = Array(([address] + record.addresses).withoutRepeats.prefix(Self.maxAddresses))
        }
        noteChange()
        if link.intent.isByAddress { record.isByAddress = true }
        log(.info, "connected to \(label) \(link.link.remote.kind == .relay ? "" : "at ")\(address)")
        if let cipher = link.link.binding?.cipher {
            log(.debug, "the link to \(label) uses \(cipher.tlsName)")
        }
        announce(.linkActivated)
    }

    private func adopt(_ profile: Profile) {
        if profile != self.profile { noteChange() }
        if profile.addresses != self.profile?.addresses ?? [] { forgetBackOff() }
        if self.profile?.isAdvertising == true, !profile.isAdvertising { announce(.left) }
        let hasNewRecord = profile.fleet.record != self.profile?.fleet.record
        self.profile = profile
        if bluetooth != nil { introduction = profile }
        // Each costs a check of its signature. A true one that is passed over comes with the
        // fleet's other records.
        if hasNewRecord, recordChecks.readyAt <= runtime.now {
            recordChecks.spend(1, now: runtime.now)
            roster?.enroller?.examine(profile.fleet, of: id)
        }
        record.name = subject.member?.name ?? profile.name
        record.groups = profile.groups
        if record.isTrusted, record.pins.isEmpty, subject.member == nil { record.pin(profile.name.text) }
        checkMeshKey()
    }

    /// Runs before any frame of a new link is read, so what an earlier link proved counts for nothing.
    private func checkMeshKey() {
        guard let profile, let link = activeLink?.link else { return }
        record.meshKey = link.provenKey(by: profile)?.fingerprint ?? []
        if !record.meshKey.isEmpty { runtime.health.clear(.wrongMeshKey, about: id.description) }
    }

    private func dismissed(_ reason: PeerError.Name) {
        let wasConnected = announced.state == .connected
        let isLeaving = reason == .stopping || reason == .sleeping
        log(
            wasConnected ? .info : .debug,
            isLeaving ? "\(label) is \(reason.text)" : "\(label) closed the link: \(reason.text)")
        guard !isConnected else { return }
        if isLeaving {
            // This includes a dial that has sent its hello, which a sleeper would leave unanswered.
            abandonDials()
            announce(.left)
            runtime.loop.afterThisEvent { [self] in
                lingering.fire(at: nil)
                noteChange()
            }
        }
        noteRefusal(reason, isFinal: wasConnected || !isWantedByUser)
    }
}
