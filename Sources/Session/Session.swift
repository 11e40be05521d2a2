import Model

package typealias LinkID = Int

/// The one conversation with a peer: chooses among its links, and carries on from one to the next.
///
/// The side with the lower ID, the leader, alone picks the active link, and always picks the newest.
package final class Session {
    package enum Action {
        /// Close the link, first telling the peer `reason` if there is one.
        case close(LinkID, reason: PeerError.Name?)
        /// This link now carries the session.
        case activated(LinkID, Hello)
        case channelOpened(Channel)
        case profileChanged(Profile)
        case probeAnswered
        case invited(Invitation)
        case pairing(PairingStep)
        /// Every ping up to this token is answered.
        case answered(ping: UInt64, roundTrip: Duration)
        /// The peer closed a link, and said why.
        case dismissed(PeerError.Name)
        /// A second machine holds the peer's key.
        case cloneRefused
        case violated(ProtocolViolation)
        /// The active link is open, but the daemon behind it does not answer.
        case frozen
        /// The session has ended because link after link has delivered nothing.
        case stuck
    }

    package struct Timing {
        /// How long the session waits for a new link.
        package var grace: Duration
        /// How long the active link has to answer when another run of the peer turns up.
        package var challenge: Duration

        package init(grace: Duration, challenge: Duration) {
            (self.grace, self.challenge) = (grace, challenge)
        }
    }

    private struct Link {
        let hello: Hello
        let attachedAt: Instant
        /// When it is closed unless it has become the active link.
        var expiry: Instant
        var selection: Selection?
        /// The leader has moved on from it. It stays open until the follower has too, so that the
        /// follower never sees a gap.
        var isRetired = false
        var output: [UInt8] = []
        var pongDue: UInt64?
        var clockDue = Instant.zero
    }

    private static let selectionTimeout = Duration.seconds(10)
    /// Past this, the oldest link that is not in use is closed.
    private static let maxLinks = 4
    /// How often our session clock rides with other output.
    private static let clockInterval = Duration.seconds(2)

    package var timing: Timing
    /// Called when `output(for:limit:)` may have something new.
    package var onOutput: (() -> Void)? {
        didSet { multiplexer?.onOutput = onOutput }
    }
    package private(set) var activeLink: LinkID?
    /// Nil while no session is held.
    package private(set) var multiplexer: Multiplexer?

    private let isLeader: Bool
    private let memory: MemoryAccount
    private var random: SeededRandom
    private var links: [LinkID: Link] = [:]
    /// The link that we, as leader, have selected and the follower has yet to confirm.
    private var selecting: LinkID?
    private var isSwitching = false
    /// The ID offered for a new session. One run is offered the same until it confirms a selection.
    private var proposal: Nonce?
    private var generation: UInt64 = 0
    private var peerRun: Nonce?
    private var challenge: (token: UInt64, deadline: Instant)?
    /// Only a link that becomes active ends the grace period: one that is merely tried does not renew it.
    private var graceEnd: Instant?
    private var resumptions = ResumptionWatch()
    private var heartbeat = Heartbeat()
    private var ended: [Multiplexer] = []
    private var actions: [Action] = []

    /// The buffers of its channels count against `memory`.
    package init(isLeader: Bool, timing: Timing, memory: MemoryAccount, seed: UInt64) {
        self.isLeader = isLeader
        self.timing = timing
        self.memory = memory
        random = SeededRandom(seed: seed)
    }

    package var state: SessionState {
        if activeLink != nil || isSwitching { return .connected }
        return multiplexer != nil || !links.isEmpty ? .connecting : .disconnected
    }

    package var hasLinks: Bool { !links.isEmpty }

    /// Of the frames that are not numbered, on all links.
    package var unsentBytes: Int { links.values.reduce(0) { $0 + $1.output.count } }

    package var deadline: Instant? {
        let expiry = links.lazy.filter { $0.key != self.activeLink }.map(\.value.expiry).min()
        return .earliest(
            expiry, challenge?.deadline, graceDeadline, activeLink == nil ? nil : heartbeat.deadline)
    }

    /// A selection that is under way is seen through.
    private var graceDeadline: Instant? { selecting == nil ? graceEnd : nil }

    // MARK: Events

    /// Takes a link whose key is proved and whose hellos have been exchanged.
    package func attach(_ id: LinkID, hello: Hello, now: Instant) -> [Action] {
        if links.count >= Self.maxLinks, let oldest = links.keys.filter({ $0 != currentLink }).min() {
            close(oldest, now: now)
        }
        links[id] = Link(
            hello: hello, attachedAt: now, expiry: now + timing.challenge + Self.selectionTimeout)
        consider(id, now: now)
        return takeActions()
    }

    package func receive(_ frame: Frame, on id: LinkID, now: Instant) -> [Action] {
        guard links[id] != nil else { return [] }
        if id == activeLink { heartbeat.heard(now: now) }
        do {
            try handle(frame, on: id, now: now)
        } catch {
            reject(id, for: error, now: now)
        }
        return takeActions()
    }

    /// Takes the frames that a datagram of this session has brought. A channel that it both opens and aborts
    /// is not reported, lest it take the place of a newer one that came sooner.
    package func receive(_ packet: CopyPacket) -> [Action] {
        let opened = packet.copies.compactMap { multiplexer?.receive($0) }
        return opened.filter { $0.failure == nil }.map(Action.channelOpened)
    }

    /// Call after each read of a link, once its frames are received. Any byte is a sign of life, since on a
    /// slow link one frame can take longer than a ping may.
    package func bytesArrived(on id: LinkID, now: Instant) {
        guard id == activeLink, let link = links[id] else { return }
        heartbeat.heard(now: now)
        if link.output.isEmpty, link.pongDue == nil, heartbeat.listened(now: now) { _ = ping(now: now) }
    }

    /// The link has failed or been closed; `violation` if its bytes made no sense.
    package func linkLost(_ id: LinkID, violation: ProtocolViolation? = nil, now: Instant) -> [Action] {
        guard links[id] != nil else { return [] }
        if let violation { reject(id, for: violation, now: now) } else { close(id, now: now) }
        return takeActions()
    }

    /// Closes every link, telling the peer why. Only `sleeping` leaves the session to be resumed.
    package func leave(_ reason: PeerError.Name, now: Instant) -> [Action] {
        challenge = nil
        let current = currentLink
        for id in links.keys.sorted() where id != current { close(id, reason: reason, now: now) }
        if let current { close(current, reason: reason, now: now) }
        if reason != .sleeping { end() }
        return takeActions()
    }

    package func timerFired(now: Instant) -> [Action] {
        if let challenge, now >= challenge.deadline, let currentLink { close(currentLink, now: now) }
        for id in links.keys.sorted() where id != activeLink {
            if let link = links[id], now >= link.expiry { close(id, now: now) }
        }
        if let activeLink, now >= heartbeat.deadline {
            if heartbeat.isWaiting {
                actions.append(.frozen)
                close(activeLink, now: now)
            } else {
                _ = ping(now: now)
            }
        }
        if let graceDeadline, now >= graceDeadline { end() }
        return takeActions()
    }

    /// Returns the token that `answered` will reach. Without a link, the next link's first ping has it.
    package func ping(now: Instant) -> UInt64 {
        guard let currentLink else { return heartbeat.nextToken }
        let token = heartbeat.ping(now: now)
        send(.ping(token), on: currentLink)
        return token
    }

    /// Sends a frame that is not numbered. It is lost with its link, so send it again on `activated`.
    package func announce(_ frame: Frame) {
        if let activeLink { send(frame, on: activeLink) }
    }

    /// Left out while the link has other frames waiting, so that probes cannot pile answers up.
    package func answerProbe() {
        if activeLink.flatMap({ links[$0] })?.output.isEmpty == true { announce(.probeAnswer) }
    }

    /// The next bytes for a link, about `limit` at most; empty if there are none.
    package func output(for id: LinkID, limit: Int, now: Instant) -> [UInt8] {
        guard let link = links[id] else { return [] }
        var output = link.output
        if let token = link.pongDue { Frame.pong(token).write(to: &output) }
        if !output.isEmpty {
            links[id]?.output = []
            links[id]?.pongDue = nil
        }
        if id == activeLink {
            // A link's first output has a ping, so the clock comes before any deadline that it is needed for.
            tellClock(on: id, in: &output, now: now)
            multiplexer?.write(to: &output, limit: limit)
            tellClock(on: id, in: &output, now: now)
            if !output.isEmpty { heartbeat.spoke() }
        }
        return output
    }

    /// Call after any other call, once its actions are carried out; see `Channel.onChange`.
    package func notifyChannels() {
        while let multiplexer = ended.popLast() { multiplexer.notifyChannels() }
        multiplexer?.notifyChannels()
    }

    // MARK: Frames

    private func tellClock(on id: LinkID, in output: inout [UInt8], now: Instant) {
        guard !output.isEmpty, now >= links[id]?.clockDue ?? now, let multiplexer else { return }
        links[id]?.clockDue = now + Self.clockInterval
        if multiplexer.features.contains(.lanes) { Frame.clock(multiplexer.time(at: now)).write(to: &output) }
    }

    private func handle(_ frame: Frame, on id: LinkID, now: Instant) throws(ProtocolViolation) {
        switch frame {
        case .numbered(let frame):
            guard try isCarrying(id), let channel = try multiplexer?.receive(frame) else { return }
            actions.append(.channelOpened(channel))
        case .ack(let count):
            if try isCarrying(id) { try multiplexer?.acknowledge(count) }
        case .profile(let profile):
            if try isCarrying(id) { actions.append(.profileChanged(profile)) }
        case .probeAnswer:
            if try isCarrying(id) { actions.append(.probeAnswered) }
        case .clock(let time):
            if try isCarrying(id) { multiplexer?.peerClock.heard(time, now: now) }
        case .invitation(let invitation):
            if try isCarrying(id) { actions.append(.invited(invitation)) }
        case .pairing(let step):
            if try isCarrying(id) { actions.append(.pairing(step)) }
        case .select(let selection):
            guard !isLeader, links[id]?.selection == nil else { throw ProtocolViolation("a stray select") }
            links[id]?.selection = selection
            consider(id, now: now)
        case .selected(let session, let received):
            guard links[id]?.isRetired == false else { return }
            guard id == selecting, session == multiplexer?.id || session == proposal else {
                throw ProtocolViolation("a stray answer to a select")
            }
            if session != multiplexer?.id { begin(session, on: id, now: now) }
            try activate(id, peerReceived: received, now: now)
        case .ping(let token):
            links[id]?.pongDue = token
            onOutput?()
        case .pong(let token):
            if id == currentLink { receivePong(token, now: now) }
        case .close(let reason):
            let endsSession = reason != .sleeping && (id == currentLink || links.count == 1)
            if endsSession { end() }
            close(id, now: now)
            actions.append(.dismissed(reason))
        case .hello: throw ProtocolViolation("a second hello")
        case .waiting, .enrolment, .beat, .unknown: break
        }
    }

    /// Frames on a retired link are dropped uncounted, so the new link replays them.
    private func isCarrying(_ id: LinkID) throws(ProtocolViolation) -> Bool {
        guard id == activeLink || links[id]?.isRetired == true else {
            throw ProtocolViolation("session frames on a link that was not selected")
        }
        return id == activeLink
    }

    private func receivePong(_ token: UInt64, now: Instant) {
        guard let roundTrip = heartbeat.pong(token, now: now) else { return }
        actions.append(.answered(ping: token, roundTrip: roundTrip))
        guard let challenge, token >= challenge.token else { return }
        self.challenge = nil
        for id in links.keys.sorted() where links[id]?.hello.run != peerRun {
            actions.append(.cloneRefused)
            close(id, reason: .duplicateIdentity, now: now)
        }
    }

    private func send(_ frame: Frame, on id: LinkID) {
        links[id]?.output += frame.encoded
        onOutput?()
    }

    // MARK: Choosing a link

    private var currentLink: LinkID? { activeLink ?? selecting }

    private func consider(_ id: LinkID, now: Instant) {
        guard let link = links[id] else { return }
        if link.hello.run != peerRun {
            // A restart, or a clone. The link that we have tells which: a clone leaves it alive.
            guard currentLink == nil else {
                challenge = challenge ?? (ping(now: now), now + timing.challenge)
                return
            }
            end()
            (peerRun, proposal, generation) = (link.hello.run, nil, isLeader ? generation : 0)
        }
        if isLeader {
            select(id, now: now)
        } else if let selection = link.selection {
            follow(selection, on: id, now: now)
        }
    }

    private func select(_ id: LinkID, now: Instant) {
        if let currentLink {
            links[currentLink]?.isRetired = true
            links[currentLink]?.expiry = now + Self.selectionTimeout
        }
        isSwitching = state == .connected
        (activeLink, selecting) = (nil, id)
        // Taken from the clock, so that it still rises if this object is dropped and made again.
        generation = max(generation + 1, UInt64(clamping: now.microseconds))
        let fresh = proposal ?? Nonce(.random(in: 1 ... .max, using: &random))
        proposal = fresh
        let selection = Selection(
            generation: generation, held: multiplexer?.id ?? Nonce(0), received: multiplexer?.received ?? 0,
            fresh: fresh)
        send(.select(selection), on: id)
        if challenge != nil { challenge = (ping(now: now), now + timing.challenge) }
    }

    private func follow(_ selection: Selection, on id: LinkID, now: Instant) {
        guard selection.generation > generation else { return close(id, now: now) }
        generation = selection.generation
        let isResumed = multiplexer?.id == selection.held
        if !isResumed, multiplexer?.id != selection.fresh { begin(selection.fresh, on: id, now: now) }
        if let activeLink { links[activeLink]?.isRetired = true }
        activeLink = id
        send(
            .selected(
                session: isResumed ? selection.held : selection.fresh, received: multiplexer?.received ?? 0),
            on: id)
        do {
            try activate(id, peerReceived: isResumed ? selection.received : 0, now: now)
        } catch {
            reject(id, for: error, now: now)
        }
    }

    private func activate(_ id: LinkID, peerReceived: UInt64, now: Instant) throws(ProtocolViolation) {
        guard let link = links[id] else { return }
        try multiplexer?.resume(peerReceived: peerReceived, since: link.attachedAt)
        let hasBacklog = multiplexer?.delivery.isWaiting == true
        if resumptions.isStuck(
            peerReceived: peerReceived, hasBacklog: hasBacklog, grace: timing.grace, now: now)
        {
            actions.append(.stuck)
            end()
            return close(id, now: now)
        }
        (activeLink, selecting, isSwitching, proposal, graceEnd) = (id, nil, false, nil, nil)
        closeRetired(now: now)
        heartbeat.heard(now: now)
        _ = ping(now: now)
        actions.append(.activated(id, link.hello))
    }

    // MARK: Beginnings and ends

    private func begin(_ id: Nonce, on link: LinkID, now: Instant) {
        end()
        let features = Set(links[link]?.hello.features.compactMap(Feature.init) ?? [])
        multiplexer = Multiplexer(id: id, isLeader: isLeader, features: features, memory: memory, now: now)
        multiplexer?.onOutput = onOutput
    }

    private func end() {
        graceEnd = nil
        resumptions = ResumptionWatch()
        guard let multiplexer else { return }
        multiplexer.failAll(.peerUnreachable)
        ended.append(multiplexer)
        self.multiplexer = nil
    }

    /// A replay would repeat the fault, so the session goes with its link.
    private func reject(_ id: LinkID, for violation: ProtocolViolation, now: Instant) {
        actions.append(.violated(violation))
        if id == currentLink { end() }
        close(id, reason: .protocolError, now: now)
    }

    private func close(_ id: LinkID, reason: PeerError.Name? = nil, now: Instant) {
        guard links.removeValue(forKey: id) != nil else { return }
        actions.append(.close(id, reason: reason))
        guard id == currentLink else { return }
        (activeLink, selecting, isSwitching, challenge) = (nil, nil, false, nil)
        if multiplexer != nil { graceEnd = graceEnd ?? now + timing.grace }
        closeRetired(now: now)
        for waiting in links.keys.sorted() { consider(waiting, now: now) }
    }

    private func closeRetired(now: Instant) {
        for id in links.keys.sorted() where links[id]?.isRetired == true { close(id, now: now) }
    }

    private func takeActions() -> [Action] {
        defer { actions = [] }
        return actions
    }
}
