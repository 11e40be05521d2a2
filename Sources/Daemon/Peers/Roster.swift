import ControlProtocol
import Model
import Session
import Store
import Systemd

/// Every peer that is nearby, in session or remembered.
final class Roster {
    private(set) var peers: [PeerID: Peer] = [:]
    /// Those that are nearby or in session. The others may be many, so frequent work leaves them out.
    private(set) var active: [PeerID: Peer] = [:]
    private(set) var index = PeerIndex()
    let records: PeerRecords
    let handlers = PeerHandlers()
    /// Told when a peer's session has taken a new link into use.
    var linkObservers: [(Peer) -> Void] = []
    /// Told when a peer's names, trust or state may have changed, or it has been dropped.
    var changeObservers: [(Peer) -> Void] = []

    private let node: Node
    private var published: [PeerID: (summary: PeerSummary, isPresent: Bool)] = [:]

    init(node: Node, records: PeerRecords) {
        (self.node, self.records) = (node, records)
        handlers.onChange = { [unowned self] in peerChanged($0) }
        handlers.onLink = { [unowned self] peer in for observer in linkObservers { observer(peer) } }
        for record in records.all { add(record) }
        node.relayName = { [unowned self] in peers[$0]?.name?.text }
        node.health.isBlocked = { [unowned self] in peers[$0]?.record.isBlocked == true }
        records.onEvict = { [unowned self] in peers[$0]?.record = KnownPeer(id: $0) }
        records.isInUse = { [unowned self] in peers[$0].map(isInUse) ?? false }
    }

    /// Makes the peer if need be. It is dropped again unless something comes of it.
    func peer(_ id: PeerID) -> Peer { peers[id] ?? add(KnownPeer(id: id)) }

    var connected: [Peer] { sorted(active.values.filter(\.isConnected)) }

    func listed(includingAway: Bool) -> [Peer] {
        sorted(includingAway ? Array(peers.values) : active.values.filter(\.isPresent))
    }

    /// By name, and then by ID.
    func sorted(_ peers: [Peer]) -> [Peer] {
        peers.map { ($0.name?.folded ?? "", $0.id.description, $0) }.sorted { ($0.0, $0.1) < ($1.0, $1.1) }
            .map(\.2)
    }

    /// With no reason, the links are just dropped, and the sessions wait for new ones.
    func leaveAll(_ reason: PeerError.Name?) {
        // Goodbyes that go through relays first, and out of the door before the relays get theirs.
        let relayed = peers.values.filter { $0.driver.bestKind == .relay }
        if let reason, !relayed.isEmpty {
            for peer in relayed { peer.driver.leave(reason) }
            for peer in active.values { peer.driver.activeLink?.link.flushNow() }
        }
        for peer in peers.values {
            peer.outreach.dialer.abandon()
            if let reason { peer.driver.leave(reason) } else { peer.driver.dropLinks { _ in true } }
            peer.noteChange()
        }
    }

    /// The present peers, as the events that would have announced them.
    func snapshot() -> [(type: EventType, peer: Peer)] {
        sorted(Array(active.values)).flatMap { peer in
            let last = published[peer.id]
            return (last?.isPresent == true ? [(EventType.peerFound, peer)] : [])
                + (last?.summary.state ?? .disconnected != .disconnected ? [(.peerState, peer)] : [])
        }
    }

    private func peerChanged(_ peer: Peer) {
        guard peers[peer.id] === peer else { return }
        records.note(peer.record)
        active[peer.id] = peer.isSeen || peer.hasSession ? peer : nil
        index.update(peer)
        publishChanges(of: peer)
        if !isInUse(peer), !peer.record.isWorthKeeping {
            (peers[peer.id], published[peer.id]) = (nil, nil)
            index.remove(peer.id)
            peer.outreach.dialer.abandon()
            // It may be in the middle of a call.
            node.loop.afterThisEvent { withExtendedLifetime(peer) {} }
        }
        for observer in changeObservers { observer(peer) }
    }

    private func isInUse(_ peer: Peer) -> Bool {
        peer.isSeen || peer.hasSession || peer.outreach.isWanted || peer.turnedAway != nil
    }

    @discardableResult
    private func add(_ record: KnownPeer) -> Peer {
        let peer = Peer(record: record, node: node, handlers: handlers)
        peers[record.id] = peer
        index.update(peer)
        peer.noteChange()
        return peer
    }

    private func publishChanges(of peer: Peer) {
        let new = peer.summary
        let isPresent = peer.isPresent
        let (old, wasPresent) =
            published.updateValue((new, isPresent), forKey: peer.id) ?? (PeerSummary(id: peer.id), false)
        let publish = { (type: EventType) in
            self.node.events.publish(type, about: peer.subject, ["peer": new])
        }
        let differs =
            (old.name, old.nearby, old.trusted, old.info, old.groups, Set(old.addresses))
            != (new.name, new.nearby, new.trusted, new.info, new.groups, Set(new.addresses))
            || (old.state == new.state && (old.path, old.via) != (new.path, new.via))
        if isPresent, !wasPresent { publish(.peerFound) }
        if differs, wasPresent, isPresent { publish(.peerChanged) }
        if new.state != old.state { publish(.peerState) }
        if wasPresent, !isPresent { publish(.peerLost) }
    }
}
