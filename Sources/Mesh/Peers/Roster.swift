import Links
import Model
import Runtime
import Store

/// Every peer that is nearby, in session or remembered.
package final class Roster {
    package private(set) var peers: [PeerID: Peer] = [:]
    /// The peers that are seen or in session. The others may be many, so frequent work leaves them out.
    package private(set) var active: [PeerID: Peer] = [:]

    let localPeer: LocalPeer
    let dialQueue: DialQueue
    let records: PeerRecords
    private(set) var index = PeerIndex()
    package private(set) var policy: Policy
    package weak var enroller: (any Enroller)?
    private(set) weak var services: ServiceList?
    /// Stands for this daemon, once something has been addressed to it. It is in no list.
    private var own: Peer?
    /// What the services have yet to be told of changes in the fleet. Nil is everybody.
    private var unannounced: Set<PeerID>? = []
    private lazy var announcement = CoalescedTask(loop: localPeer.runtime.loop) { [weak self] in
        guard let self else { return }
        let changed = unannounced
        unannounced = []
        self.services?.announce(.policyChanged(changed))
    }

    init(localPeer: LocalPeer, records: PeerRecords, services: ServiceList) {
        self.localPeer = localPeer
        self.records = records
        self.services = services
        dialQueue = DialQueue(loop: localPeer.runtime.loop)
        policy = Policy(localPeer.runtime.settings)
        for record in records.all { add(record) }
        localPeer.runtime.health.isBlocked = { [weak self] in self?.peers[$0]?.standing == .blocked }
        localPeer.relayName = { [weak self] in self?.peers[$0]?.name?.text }
        records.onEvict = { [weak self] in self?.peers[$0]?.record = KnownPeer(id: $0) }
        records.isInUse = { [weak self] id in
            self?.policy.vouches(for: id) == true || self?.peers[id].map(Self.isInUse) == true
        }
    }

    /// Makes the peer if need be. It is dropped again unless something comes of it.
    package func peer(_ id: PeerID) -> Peer { peers[id] ?? add(KnownPeer(id: id)) }

    /// Like `peer`, but our own ID gives the peer by which this daemon reaches itself.
    package func recipient(_ id: PeerID) -> Peer {
        guard id == localPeer.id else { return peer(id) }
        let peer = own ?? Peer(ownIn: self)
        own = peer
        return peer
    }

    /// The name to show for a key, which may be our own.
    package func name(of id: PeerID) -> DisplayName? {
        id == localPeer.id
            ? localPeer.runtime.settings.name : peers[id]?.name ?? policy.fleet?.members[id]?.name
    }

    /// What `Policy` says of a key, whether it is in the roster or not.
    package func subject(of id: PeerID) -> Subject {
        peers[id]?.subject ?? policy.subject(for: KnownPeer(id: id))
    }

    /// It holds at once. `changed` are the keys whose records differ, or nil if anything may.
    package func setFleet(_ fleet: FleetDirectory?, joining: PeerID?, changed: Set<PeerID>?) {
        policy = Policy(localPeer.runtime.settings, fleet: fleet, joining: joining, ownID: localPeer.id)
        for peer in peers.values {
            peer.policyChanged(to: policy, isAffected: changed?.contains(peer.id) ?? true)
        }
        unannounced = changed.flatMap { unannounced?.union($0) }
        announcement.schedule()
    }

    /// Call when `LocalPeer.fleetClaims` would answer otherwise.
    package func announceProfile() { for peer in active.values { peer.driver.announceProfile() } }

    package var connected: [Peer] { active.values.filter(\.isConnected).sortedByName() }

    package func listed(includingAway: Bool) -> [Peer] {
        (includingAway ? Array(peers.values) : active.values.filter(\.isPresent)).sortedByName()
    }

    func settingsChanged() {
        policy = Policy(
            localPeer.runtime.settings, fleet: policy.fleet, joining: policy.joining, ownID: localPeer.id)
        for peer in peers.values { peer.settingsChanged(to: policy) }
        own?.settingsChanged(to: policy)
    }

    /// With no reason, the links are just dropped, and the sessions wait for new ones.
    func leaveAll(_ reason: PeerError.Name?) {
        // Goodbyes that go through relays must have left before the relays get theirs.
        let relayed = peers.values.filter { $0.bestLinkKind == .relay }
        if let reason, !relayed.isEmpty {
            for peer in relayed { peer.leave(reason) }
            for peer in active.values { peer.activeLink?.link.flushNow() }
        }
        for peer in peers.values {
            peer.abandonDials()
            if let reason { peer.leave(reason) } else { peer.dropLinks() }
            peer.noteChange()
        }
        // A daemon that sleeps can still reach itself.
        guard reason == .stopping, let own else { return }
        own.leave(.stopping)
        for event in [PeerEvent.linkLost, .sessionEnded, .removed] { own.announce(event) }
    }

    func ownIdentityChanged() {
        own = nil
        for peer in peers.values { peer.ownIdentityChanged() }
    }

    /// Only the peer itself calls this.
    func update(_ peer: Peer, events: [PeerEvent]) {
        guard peers[peer.id] === peer else { return }
        records.note(peer.record)
        active[peer.id] = peer.isSeen || peer.hasSession ? peer : nil
        index.update(peer)
        let isRemoved = !Self.isInUse(peer) && !peer.record.isWorthKeeping
        if isRemoved {
            peers[peer.id] = nil
            index.remove(peer.id)
            peer.abandonDials()
        }
        for event in events + [.changed] + (isRemoved ? [.removed] : []) {
            services?.announce(event, of: peer)
        }
    }

    private static func isInUse(_ peer: Peer) -> Bool {
        peer.isSeen || peer.hasSession || peer.isWanted || peer.turnedAway != nil
    }

    @discardableResult
    private func add(_ record: KnownPeer) -> Peer {
        let peer = Peer(record: record, in: self)
        peers[record.id] = peer
        index.update(peer)
        peer.noteChange()
        return peer
    }
}

extension Sequence<Peer> {
    /// Peers of one name are ordered by ID.
    package func sortedByName() -> [Peer] {
        map { ($0.name?.folded ?? "", $0.id.description, $0) }.sorted { ($0.0, $0.1) < ($1.0, $1.1) }.map(\.2)
    }
}
