import Model
import Session
import Systemd

/// Holds the daemon to `MaxSessions`. The oldest sessions have its places, relayed ones last; any more
/// last while in use.
final class SessionLimit {
    private let node: Node
    private let roster: Roster
    private let configured: ConfiguredPeers
    /// The peers that have a session, oldest first.
    private var order: [Peer] = []
    /// Has an entry for each of those.
    private var isRelayed: [PeerID: Bool] = [:]
    /// How much each session past the limit had been used at the last look.
    private var uses: [PeerID: UInt64] = [:]
    private lazy var timer = Timer(on: node.loop) { [unowned self] in closeUnused() }

    init(node: Node, roster: Roster, configured: ConfiguredPeers) {
        (self.node, self.roster, self.configured) = (node, roster, configured)
        roster.changeObservers.append { [unowned self] in note($0) }
        refresh()
    }

    /// Call when the settings have changed.
    func refresh() {
        let (wasFull, count, limit) = (
            [node.isFull, node.isFullForRelays], order.count, node.settings.maxSessions
        )
        node.dialQueue.room = limit - isRelayed.values.count { !$0 }
        node.isFullForRelays = count >= limit
        if count > limit { timer.fire(noLaterThan: node.now + interval) }
        guard [node.isFull, node.isFullForRelays] != wasFull else { return }
        node.log(.debug, "\(count) sessions, and MaxSessions=\(limit)")
        for peer in roster.peers.values where isRelayed[peer.id] == nil { peer.noteChange() }
    }

    private var interval: Duration { max(node.settings.grace, .seconds(1)) }

    private func note(_ peer: Peer) {
        let wasRelayed = isRelayed[peer.id]
        // Between two links, it counts as what it last was.
        let isRelayedNow = peer.driver.bestKind.map { $0 == .relay } ?? wasRelayed ?? false
        isRelayed[peer.id] = peer.hasSession ? isRelayedNow : nil
        guard isRelayed[peer.id] != wasRelayed else { return }
        if wasRelayed == nil {
            order.append(peer)
            node.dialQueue.noteMeeting()
        } else if !peer.hasSession {
            order.removeAll { $0 === peer }
            uses[peer.id] = nil
        }
        refresh()
    }

    private func closeUnused() {
        let previous = uses
        uses = [:]
        let ranked = order.filter { isRelayed[$0.id] == false } + order.filter { isRelayed[$0.id] == true }
        for peer in ranked.dropFirst(node.settings.maxSessions) where mayClose(peer) {
            guard previous[peer.id] == peer.uses else {
                uses[peer.id] = peer.uses
                continue
            }
            peer.log(.info, "closed the unused session with \(peer.label), which is past MaxSessions")
            peer.driver.leave(.sessionLimit)
        }
        refresh()
    }

    /// Not one that would be dialled again at once, nor one that it took a user's consent to open.
    private func mayClose(_ peer: Peer) -> Bool {
        guard let intent = peer.driver.activeLink?.intent else { return false }
        return !intent.isPermanent && !configured.contains(peer.id) && intent.invitation == nil
            && (peer.isTrusted || node.settings.admit == .anyone) && !peer.outreach.isWanted
            && peer.session.multiplexer?.isAtRest == true
    }
}
