import Model
import Routing
import Runtime
import Session

/// With `Relay=yes`, tells each neighbour which trusted peers we can reach. Only changes are sent.
package final class RouteAnnouncer: Service {
    /// Gathers a burst of changes, and keeps a flapping link from flooding the mesh.
    private static let delay = Duration.milliseconds(50)

    private final class Feed {
        weak var multiplexer: Multiplexer?
        /// Opened with the first offer. If it breaks, as with a release that has no relays, that is the end.
        var channel: Channel?
        var told: [PeerID: Route] = [:]
        var due: Set<PeerID> = []
        var isServed = false
    }

    /// Routes that have been offered or withdrawn since the daemon started.
    package private(set) var updateCount = 0

    private let runtime: Runtime
    private let roster: Roster
    private let listener: RouteListener
    private var feeds: [PeerID: Feed] = [:]
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.flush() }

    init(runtime: Runtime, roster: Roster, listener: RouteListener) {
        self.runtime = runtime
        self.roster = roster
        self.listener = listener
        listener.onChange = { [weak self] in self?.markDue($0) }
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        guard case .changed = event else { return }
        review(neighbour: peer)
        markDue(peer.id)
    }

    private func review(neighbour peer: Peer) {
        if let feed = feeds[peer.id], feed.multiplexer == nil || feed.multiplexer !== peer.multiplexer {
            feeds[peer.id] = nil
        }
        let isServed = runtime.settings.relays && peer.isNeighbour
        guard isServed != (feeds[peer.id]?.isServed ?? false) else { return }
        let feed = feeds[peer.id] ?? Feed()
        feeds[peer.id] = feed
        feed.multiplexer = peer.multiplexer
        feed.isServed = isServed
        feed.due = Set(roster.active.keys).union(feed.told.keys)
    }

    private func markDue(_ id: PeerID) {
        guard !feeds.isEmpty else { return }
        let isKnown = roster.peers[id]?.isRelayable == true
        for feed in feeds.values where isKnown || feed.told[id] != nil { feed.due.insert(id) }
        timer.fire(noLaterThan: runtime.now + Self.delay)
    }

    private func flush() {
        var known: [PeerID: [Route]] = [:]
        for (neighbour, feed) in feeds {
            while feed.channel.map({ $0.room > 0 }) ?? true, let id = feed.due.popFirst() {
                if known[id] == nil { known[id] = routes(to: id) }
                let route = feed.isServed ? known[id]?.best(for: neighbour) : nil
                guard route != feed.told[id] else { continue }
                feed.told[id] = route
                updateCount += 1
                if feed.channel == nil { open(feed) }
                feed.channel?.write((route.map(RouteUpdate.offer) ?? .withdrawal(id)).encoded[...])
            }
        }
    }

    private func open(_ feed: Feed) {
        feed.channel = feed.multiplexer?.open(.routes)
        feed.channel?.onChange = { [weak self, weak feed] in
            if let self, feed?.due.isEmpty == false { timer.fire(noLaterThan: runtime.now + Self.delay) }
        }
    }

    private func routes(to id: PeerID) -> [Route] {
        guard let peer = roster.peers[id], peer.isRelayable else { return [] }
        guard peer.isNeighbour else { return listener.routes(to: id) }
        return [Route(to: id, name: peer.name, info: peer.profile?.info ?? DiscoveryInfo())]
    }
}
