import Mesh
import Model
import Replication
import Runtime
import Session
import Store

/// Keeps our lasting values and our peers' in agreement.
///
/// What we sign is sent to every peer at once. What we are given is offered to those that its giver does not
/// reach itself. Anything else is found by comparing digests, which happens when peers meet, and whenever
/// news may have been missed.
final class Spreader {
    /// Gathers the departures of one moment.
    private static let departureDelay = Duration.milliseconds(500)
    /// Values that found no room are fetched again at most this often.
    private static let refetchInterval = Duration.seconds(10)

    /// A change of the rules or the members is followed by one comparison, however many come in this time.
    private static let policyDelay = Duration.milliseconds(500)

    /// We have been given all that the peer had when its channel opened.
    var onCaughtUp: ((Peer) -> Void)?

    private let runtime: Runtime
    private let roster: Roster
    private let lasting: LastingValues
    private let scope: Scope
    private let intake: Intake
    private let neighbours = Neighbours()
    private var givers: [PeerID: Giver] = [:]
    private var takers: [PeerID: Taker] = [:]
    /// What each peer in session may do, as far as it was last acted on.
    private var rights: [PeerID: Dealings] = [:]
    /// Those that may have missed what we left to another peer to give them.
    private var unreached: Set<UInt64> = []
    private var hasRefused = false
    private var hadRules = false
    private var nextRefetch = Instant.zero
    private lazy var departures = Timer(on: runtime.loop) { [weak self] in self?.followDepartures() }
    private lazy var refetch = Timer(on: runtime.loop) { [weak self] in self?.fetchRefused() }
    private lazy var comparison = CoalescedTask(loop: runtime.loop) { [weak self] in self?.compareWithAll() }
    private lazy var afterPolicyChange = Timer(on: runtime.loop) { [weak self] in self?.followPolicy() }

    init(runtime: Runtime, roster: Roster, lasting: LastingValues) {
        self.runtime = runtime
        self.roster = roster
        self.lasting = lasting
        scope = Scope(lasting: lasting)
        intake = Intake(loop: runtime.loop, fetchesOnce: lasting.terms.isSoleSigner)
    }

    func accept(_ channel: Channel, from peer: Peer) {
        guard takers[peer.id]?.channel.follows(channel) != true else { return channel.abort(.cancelled) }
        review(peer)
        dropTaker(of: peer)
        let taker = Taker(channel, from: peer, scope: scope, intake: intake, loop: runtime.loop)
        taker.onNeighboursLeft = { [weak self, weak taker] in
            if taker?.isReliedOn == true { self?.noteUnreached($0) }
        }
        taker.onCaughtUp = { [weak self] in self?.onCaughtUp?(peer) }
        takers[peer.id] = taker
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated:
            review(peer)
            givers[peer.id]?.resume()
        case .linkLost: takers[peer.id].map(stopRelying)
        case .sessionEnded, .removed: dropTaker(of: peer)
        case .trustChanged:
            scope.invalidate()
            lasting.review(peer.id)
            review(peer)
            // A writer that is no longer blocked may have values at other peers.
            if !peer.hasSession, peer.standing != .blocked { comparison.schedule() }
        case .changed: review(peer)
        default: break
        }
    }

    /// `changed` are the writers that `Policy` may say something else of, or nil if it may of any.
    func policyChanged(for changed: Set<PeerID>?) {
        scope.invalidate()
        if let changed { changed.sorted().forEach(lasting.review) } else { lasting.reviewAll() }
        guard roster.policy.fleet != nil || !runtime.settings.rules.isEmpty || hadRules else { return }
        hadRules = roster.policy.fleet != nil || !runtime.settings.rules.isEmpty
        afterPolicyChange.fire(noLaterThan: runtime.now + Self.policyDelay)
    }

    /// Values that were refused may be allowed now, here or at a peer.
    private func followPolicy() {
        for peer in roster.active.values { review(peer) }
        for giver in givers.values { giver.sendSummary() }
        compareWithAll()
    }

    func spread(_ commit: ValueLedger.Commit) {
        scope.invalidate()
        hasRefused = hasRefused || !commit.refused.isEmpty
        if hasRefused, commit.hasFreedRoom { refetch.fire(noLaterThan: max(runtime.now, nextRefetch)) }
        let news = commit.changes.filter { $0.record != nil }
        guard !news.isEmpty else { return }
        var recordsByKeys: [TopicScope: [[UInt8]]] = [:]
        let passed = Self.groupedByOrigin(news)
        for peer in roster.active.values where isServed(peer) {
            let keys = scope.dealings(with: peer).readKeys
            let records = recordsByKeys[keys] ?? messages(givingOwn: news, within: keys)
            recordsByKeys[keys] = records
            let offers = passed.flatMap { group in
                let keys = offeredKeys(of: group.writer, from: group.source, to: peer)
                return keys.isEmpty ? [] : group.offers.filter { keys.admits(key: $0.key) }.map(\.offer)
            }
            guard !records.isEmpty || !offers.isEmpty else { continue }
            let giver = givers[peer.id].flatMap { $0.isCurrent ? $0 : nil } ?? addGiver(to: peer)
            giver.announce(records, hasRecords: true)
            giver.announce(Giver.messages(offering: offers), hasRecords: false)
        }
    }

    private func messages(givingOwn news: [ValueLedger.Change], within keys: TopicScope) -> [[UInt8]] {
        guard let writer = lasting.writers[lasting.ownID] else { return [] }
        let own = news.filter { $0.source == nil && keys.admits(key: $0.key) }
        return Giver.messages(
            giving: own.compactMap { $0.record.map { (writer, $0.encoded) } }, namedBy: lasting)
    }

    private typealias Group = (
        writer: PeerID, source: PeerID, offers: [(key: Topic, offer: ValueMessage.Offer)]
    )

    private static func groupedByOrigin(_ changes: [ValueLedger.Change]) -> [Group] {
        var groups: [Group] = []
        for change in changes {
            guard let source = change.source, let offer = change.record?.offer else { continue }
            if groups.last?.writer != change.writer || groups.last?.source != source {
                groups.append((change.writer, source, []))
            }
            groups[groups.count - 1].offers.append((change.key, offer))
        }
        return groups
    }

    private func offeredKeys(of id: PeerID, from source: PeerID, to peer: Peer) -> TopicScope {
        guard peer.id != source, let writer = lasting.writers[id],
            case let keys = scope.givenKeys(of: writer, to: peer),
            !keys.isEmpty
        else { return .nothing }
        guard id != lasting.ownID, let taker = takers[source], taker.peer.isConnected,
            taker.channel.failure == nil,
            taker.neighbours.contains(Neighbours.prefix(of: peer.id)),
            isReliable(source, toGive: id, to: peer.id)
        else { return keys }
        taker.isReliedOn = true
        return .nothing
    }

    /// Between a fleet and a mesh key, a record that reaches us from a peer may not be for
    /// that peer's neighbours.
    private func isReliable(_ source: PeerID, toGive writer: PeerID, to peer: PeerID) -> Bool {
        guard let giver = rights[source], let taker = rights[peer], giver.passesOn, lasting.terms.isSoleSigner
        else {
            return false
        }
        return writer == source || (giver.vouches, giver.isMember) == (taker.vouches, taker.isMember)
    }

    private func isServed(_ peer: Peer) -> Bool { lasting.terms.isServed(peer) }

    /// A channel is opened only once there is something to give, so a mesh with no values pays nothing.
    private func review(_ peer: Peer) {
        let isServed = isServed(peer)
        let isNeighbour = isServed && peer.isConnected && scope.dealings(with: peer).isNeighbour
        if neighbours.set(peer.id, isNeighbour: isNeighbour), !isNeighbour, !givers.isEmpty {
            departures.fire(noLaterThan: runtime.now + Self.departureDelay)
        }
        let current = peer.multiplexer.map { _ in scope.dealings(with: peer) }
        let earlier = rights[peer.id]
        rights[peer.id] = current
        if current != earlier { scope.invalidate() }
        if earlier != nil, current != earlier {
            // What each has said was meant for the other rights. New channels start afresh.
            dropTaker(of: peer)
            givers.removeValue(forKey: peer.id)?.close()
        }
        if !isServed || givers[peer.id]?.isCurrent == false { givers.removeValue(forKey: peer.id)?.close() }
        if isServed, givers[peer.id] == nil, !lasting.writers.isEmpty, scope.summary(for: peer) != 0 {
            addGiver(to: peer)
        }
    }

    @discardableResult
    private func addGiver(to peer: Peer) -> Giver {
        let giver = Giver(to: peer, scope: scope, neighbours: neighbours, loop: runtime.loop)
        givers[peer.id] = giver
        return giver
    }

    private func dropTaker(of peer: Peer) {
        guard let taker = takers.removeValue(forKey: peer.id) else { return }
        stopRelying(on: taker)
        taker.close()
    }

    private func stopRelying(on taker: Taker) {
        if taker.isReliedOn { noteUnreached(Array(taker.neighbours)) }
        taker.isReliedOn = false
    }

    private func noteUnreached(_ prefixes: [UInt64]) {
        unreached.formUnion(Set(prefixes).intersection(roster.active.keys.map(Neighbours.prefix)))
        departures.fire(noLaterThan: runtime.now + Self.departureDelay)
    }

    private func followDepartures() {
        for peer in roster.active.values where unreached.contains(Neighbours.prefix(of: peer.id)) {
            review(peer)
            givers[peer.id]?.sendSummary()
        }
        unreached = []
        for giver in givers.values { giver.resume() }
    }

    private func fetchRefused() {
        hasRefused = false
        nextRefetch = runtime.now + Self.refetchInterval
        compareWithAll()
    }

    private func compareWithAll() { for taker in takers.values { taker.compare() } }
}
