import Mesh
import Model
import Replication
import Runtime
import Session
import Store

/// Keeps our lasting values and our peers' in agreement.
///
/// What we sign is sent to every peer at once. What we are given is offered to those that its giver does not reach
/// itself. Anything else is found by comparing digests, which happens when peers meet, and whenever news may have
/// been missed.
final class Spreader {
    /// Gathers the departures of one moment.
    private static let departureDelay = Duration.milliseconds(500)
    /// Values that found no room are fetched again at most this often.
    private static let refetchInterval = Duration.seconds(10)

    private let runtime: Runtime
    private let roster: Roster
    private let lasting: LastingValues
    private let scope: Scope
    private let intake: Intake
    private let neighbours = Neighbours()
    private var givers: [PeerID: Giver] = [:]
    private var takers: [PeerID: Taker] = [:]
    /// What each peer in session may do, as far as it was last acted on.
    private var rights: [PeerID: [Policy.Decision]] = [:]
    /// Those that may have missed what we left to another peer to give them.
    private var unreached: Set<UInt64> = []
    private var hasRefused = false
    private var nextRefetch = Instant.zero
    private lazy var departures = Timer(on: runtime.loop) { [weak self] in self?.followDepartures() }
    private lazy var refetch = Timer(on: runtime.loop) { [weak self] in self?.fetchRefused() }
    private lazy var comparison = CoalescedTask(loop: runtime.loop) { [weak self] in self?.compareWithAll() }

    init(runtime: Runtime, roster: Roster, lasting: LastingValues) {
        self.runtime = runtime
        self.roster = roster
        self.lasting = lasting
        scope = Scope(lasting: lasting, roster: roster)
        intake = Intake(loop: runtime.loop)
    }

    func accept(_ channel: Channel, from peer: Peer) {
        guard takers[peer.id]?.channel.follows(channel) != true else { return channel.abort(.cancelled) }
        review(peer)
        dropTaker(of: peer)
        let taker = Taker(channel, from: peer, scope: scope, intake: intake, loop: runtime.loop)
        taker.onNeighboursLeft = { [weak self, weak taker] in
            if taker?.isReliedOn == true { self?.noteUnreached($0) }
        }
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
            // A writer that is no longer blocked may have values at other peers.
            if !peer.hasSession, peer.standing != .blocked { comparison.schedule() }
        case .changed: review(peer)
        default: break
        }
    }

    func settingsChanged() { scope.invalidate() }

    func spread(_ commit: ValueLedger.Commit) {
        scope.invalidate()
        hasRefused = hasRefused || !commit.refused.isEmpty
        if hasRefused, commit.hasFreedRoom { refetch.fire(noLaterThan: max(runtime.now, nextRefetch)) }
        let news = commit.changes.filter { $0.record != nil }
        guard !news.isEmpty else { return }
        let own = lasting.writers[lasting.ownID].map { writer in
            news.filter { $0.source == nil }.compactMap {
                $0.record.map { (writer: writer, encoded: $0.encoded) }
            }
        }
        let records = Giver.messages(giving: own ?? [], namedBy: lasting)
        let passed = Self.groupedByOrigin(news)
        for peer in roster.active.values where isServed(peer) {
            let offers = passed.filter { isOffered($0.writer, from: $0.source, to: peer) }.flatMap(\.offers)
            guard !records.isEmpty || !offers.isEmpty else { continue }
            let giver = givers[peer.id].flatMap { $0.isCurrent ? $0 : nil } ?? addGiver(to: peer)
            giver.announce(records, hasRecords: true)
            giver.announce(Giver.messages(offering: offers), hasRecords: false)
        }
    }

    private static func groupedByOrigin(_ changes: [ValueLedger.Change]) -> [(
        writer: PeerID, source: PeerID, offers: [ValueMessage.Offer]
    )] {
        var groups: [(writer: PeerID, source: PeerID, offers: [ValueMessage.Offer])] = []
        for change in changes {
            guard let source = change.source, let offer = change.record?.offer else { continue }
            if groups.last?.writer != change.writer || groups.last?.source != source {
                groups.append((change.writer, source, []))
            }
            groups[groups.count - 1].offers.append(offer)
        }
        return groups
    }

    private func isOffered(_ id: PeerID, from source: PeerID, to peer: Peer) -> Bool {
        guard peer.id != source, let writer = lasting.writers[id], scope.gives(writer, to: peer) else {
            return false
        }
        guard id != lasting.ownID, let taker = takers[source], taker.peer.isConnected,
            taker.channel.failure == nil, taker.neighbours.contains(Neighbours.prefix(of: peer.id))
        else { return true }
        taker.isReliedOn = true
        return false
    }

    private func isServed(_ peer: Peer) -> Bool {
        peer.multiplexer?.features.contains(.values) == true
            && peer.may(.read(isForGuests: false)) == .allowed
    }

    /// A channel is opened only once there is something to give, so a mesh with no values pays nothing.
    private func review(_ peer: Peer) {
        let isServed = isServed(peer)
        let isNeighbour = isServed && peer.isConnected && peer.may(.passOnValues) == .allowed
        if neighbours.set(peer.id, isNeighbour: isNeighbour), !isNeighbour, !givers.isEmpty {
            departures.fire(noLaterThan: runtime.now + Self.departureDelay)
        }
        let current = peer.multiplexer.map { _ in
            [peer.may(.set(isForGuests: false)), peer.may(.passOnValues)]
        }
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
