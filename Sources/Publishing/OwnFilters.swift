import Mesh
import Model
import Runtime
import Session
import Store

/// What a subscription or a cursor here wants to be sent.
package struct Interest {
    let filter: MessageFilter
    let isCursor: Bool
    let allowsGuests: Bool

    package init(_ filter: MessageFilter, isCursor: Bool, allowsGuests: Bool) {
        self.filter = filter
        self.isCursor = isCursor
        self.allowsGuests = allowsGuests && !filter.isTrustedOnly
    }
}

/// Tells each peer the filters of those here to whom it may publish.
final class OwnFilters {
    private final class Feed {
        var keys: Set<[UInt8]> = []
        var table: TableSender?
    }

    /// The topics on which a peer may publish to each interest. Peers with one view get the same filters.
    private typealias View = [TopicScope]

    private let loop: any EventLoop
    private let roster: Roster
    private var interests: [Interest] = []
    private var keysByView: [View: Set<[UInt8]>] = [:]
    private var feeds: [PeerID: Feed] = [:]

    init(loop: any EventLoop, roster: Roster) {
        self.loop = loop
        self.roster = roster
    }

    func replace(with interests: [Interest]) {
        self.interests = interests
        keysByView = [:]
        for peer in roster.active.values { update(peer) }
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated, .trustChanged: update(peer)
        case .sessionEnded, .removed: feeds[peer.id] = nil
        default: break
        }
    }

    /// Those that this daemon's own messages are matched against.
    func filters(forOwnID id: PeerID) -> Set<AnnouncedFilter> {
        filters(in: interests.map { $0.filter.senders?.contains(id) == false ? .nothing : .everything })
    }

    /// Every session gets a channel, even for no filters, since the peer may remember cursors that have gone.
    private func update(_ peer: Peer) {
        guard let multiplexer = peer.multiplexer, multiplexer.features.contains(.filters) else { return }
        let scopes = [false, true].map { peer.topics(for: .publish(isForGuests: $0)) }
        let view = interests.map {
            $0.filter.senders?.contains(peer.id) == false ? .nothing : scopes[$0.allowsGuests ? 1 : 0]
        }
        let keys = keysByView[view] ?? Set(filters(in: view).map(\.key))
        keysByView[view] = keys
        if let feed = feeds[peer.id], let table = feed.table, table.isCurrent(for: peer) {
            let changed = keys.symmetricDifference(feed.keys)
            feed.keys = keys
            for key in changed { table.update(key, exists: keys.contains(key)) }
            return
        }
        let feed = Feed()
        feed.keys = keys
        feed.table = TableSender(.filters, on: multiplexer, loop: loop) { [weak feed] in
            Array(feed?.keys ?? [])
        } value: { [weak feed] key in
            feed?.keys.contains(key) == true ? [] : nil
        }
        feeds[peer.id] = feed
    }

    private func filters(in view: View) -> Set<AnnouncedFilter> {
        var all: Set<AnnouncedFilter> = []
        for (interest, scope) in zip(interests, view) where !scope.isEmpty {
            let topics = interest.filter.topics
            // Past the limit only the kinds count, so the rest need not be gone through.
            let room = max(1, Limits.announcedFilters + 1 - all.count)
            let wanted = topics.isEmpty || topics.count > room ? [.everything] : topics
            for topic in wanted.flatMap(scope.covering) {
                all.insert(AnnouncedFilter(topic, isCursor: interest.isCursor))
            }
        }
        return all.widened(past: Limits.announcedFilters)
    }
}
