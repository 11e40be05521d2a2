import Model
import Runtime

/// Holds the daemon to `MaxSessions`. The oldest sessions have its places, relayed ones last. Any more
/// last while they are in use.
final class SessionLimit: Service {
    private let runtime: Runtime
    private let roster: Roster
    private let configured: ConfiguredPeers
    /// The peers that have a session, oldest first.
    private var order: [Peer] = []
    /// Has an entry for each of those.
    private var isRelayed: [PeerID: Bool] = [:]
    /// How much each session past the limit had been used at the last look.
    private var uses: [PeerID: UInt64] = [:]
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.closeUnused() }

    init(runtime: Runtime, roster: Roster, configured: ConfiguredPeers) {
        self.runtime = runtime
        self.roster = roster
        self.configured = configured
        refresh()
    }

    /// Call when the settings have changed.
    func refresh() {
        let queue = roster.dialQueue
        let wasFull = (queue.isFull, queue.isFullForRelays)
        let limit = runtime.settings.maxSessions
        queue.room = limit - isRelayed.values.count { !$0 }
        queue.isFullForRelays = order.count >= limit
        if order.count > limit {
            timer.fire(noLaterThan: runtime.now + max(runtime.settings.grace, .seconds(1)))
        }
        guard (queue.isFull, queue.isFullForRelays) != wasFull else { return }
        runtime.log(.debug, "\(order.count) sessions, and MaxSessions=\(limit)")
        for peer in roster.peers.values where isRelayed[peer.id] == nil { peer.noteChange() }
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        guard case .changed = event else { return }
        let wasRelayed = isRelayed[peer.id]
        // Between two links, it counts as what it last was.
        let isRelayedNow = peer.bestLinkKind.map { $0 == .relay } ?? wasRelayed ?? false
        isRelayed[peer.id] = peer.hasSession ? isRelayedNow : nil
        guard isRelayed[peer.id] != wasRelayed else { return }
        if wasRelayed == nil {
            order.append(peer)
            roster.dialQueue.noteMeeting()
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
        for peer in ranked.dropFirst(runtime.settings.maxSessions) where mayClose(peer) {
            guard previous[peer.id] == peer.uses else {
                uses[peer.id] = peer.uses
                continue
            }
            peer.log(.info, "closed the unused session with \(peer.label), which is past MaxSessions")
            peer.leave(.sessionLimit)
        }
        refresh()
    }

    /// A session stays if it would be dialled again at once, or if it took a user's consent to open it.
    private func mayClose(_ peer: Peer) -> Bool {
        guard let intent = peer.activeLink?.intent else { return false }
        return !intent.isPermanent && !configured.contains(peer.id) && intent.invitation == nil
            && roster.policy.admitsUnasked(peer.standing) && !peer.isWanted
            && peer.multiplexer?.isAtRest == true
    }
}
