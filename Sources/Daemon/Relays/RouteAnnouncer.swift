import Model
import Routing
import Session
import Systemd

/// With `Relay=yes`, tells each neighbour which trusted peers we can reach. Only changes are sent.
final class RouteAnnouncer {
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

    private let node: Node
    private let roster: Roster
    private let listener: RouteListener
    private var feeds: [PeerID: Feed] = [:]
    private lazy var timer = Timer(on: node.loop) { [unowned self] in flush() }

    init(node: Node, roster: Roster, listener: RouteListener) {
        (self.node, self.roster, self.listener) = (node, roster, listener)
        listener.onChange = { [unowned self] in markDue($0) }
        roster.changeObservers.append { [unowned self] in
            review(neighbour: $0)
            markDue($0.id)
        }
    }

    private func review(neighbour peer: Peer) {
        if let feed = feeds[peer.id], feed.multiplexer == nil || feed.multiplexer !== peer.session.multiplexer
        {
            feeds[peer.id] = nil
        }
        let isServed = node.settings.relays && peer.isNeighbour
        guard isServed != (feeds[peer.id]?.isServed ?? false) else { return }
        let feed = feeds[peer.id] ?? Feed()
        (feeds[peer.id], feed.multiplexer, feed.isServed) = (feed, peer.session.multiplexer, isServed)
        feed.due = Set(roster.active.keys).union(feed.told.keys)
    }

    private func markDue(_ id: PeerID) {
        guard !feeds.isEmpty else { return }
        let isKnown = roster.peers[id]?.isTrusted == true
        for feed in feeds.values where isKnown || feed.told[id] != nil { feed.due.insert(id) }
        timer.fire(noLaterThan: node.now + Self.delay)
    }

    private func flush() {
        var known: [PeerID: [Route]] = [:]
        for (neighbour, feed) in feeds {
            while feed.channel.map({ $0.room > 0 }) ?? true, let id = feed.due.popFirst() {
                if known[id] == nil { known[id] = routes(to: id) }
                let route = feed.isServed ? known[id]?.best(for: neighbour) : nil
                guard route != feed.told[id] else { continue }
                feed.told[id] = route
                node.counters.routeUpdates += 1
                if feed.channel == nil { open(feed) }
                feed.channel?.write((route.map(RouteUpdate.offer) ?? .withdrawal(id)).encoded[...])
            }
        }
    }

    private func open(_ feed: Feed) {
        feed.channel = feed.multiplexer?.open(.routes)
        feed.channel?.onChange = { [unowned self, weak feed] in
            if feed?.due.isEmpty == false { timer.fire(noLaterThan: node.now + Self.delay) }
        }
    }

    private func routes(to id: PeerID) -> [Route] {
        guard let peer = roster.peers[id], peer.isRelayable else { return [] }
        guard peer.isNeighbour else { return listener.routes(to: id) }
        return [Route(to: id, name: peer.name, info: peer.profile?.info ?? DiscoveryInfo())]
    }
}
