import Mesh
import Model
import Runtime
import Session
import Store

/// What a subscription or a cursor here wants to be sent.
package struct Interest: Equatable {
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
        var table: FilterTable
        var sender: TableSender?

        init(_ table: FilterTable) { self.table = table }

        func tell(_ changed: Set<[UInt8]>) {
            let keys = table.keys
            for key in changed { sender?.update(key, exists: keys.contains(key)) }
        }
    }

    private let loop: any EventLoop
    private let roster: Roster
    private var interests: [Interest] = []
    /// The peers that some interest names as a sender.
    private var named: Set<PeerID> = []
    private var tables: [FilterTable.View: FilterTable] = [:]
    private var feeds: [PeerID: Feed] = [:]

    init(loop: any EventLoop, roster: Roster) {
        self.loop = loop
        self.roster = roster
    }

    func replace(with new: [Interest]) {
        let most = min(interests.count, new.count)
        var keptCount = 0
        while keptCount < most, interests[keptCount] == new[keptCount] { keptCount += 1 }
        interests = new
        named = []
        for interest in new {
            if let senders = interest.filter.senders { named.formUnion(senders) }
        }
        let feedsByTable = Dictionary(grouping: feeds.values) { ObjectIdentifier($0.table) }
        tables = tables.filter { feedsByTable[ObjectIdentifier($0.value)] != nil }
        for table in tables.values {
            let changed = table.update(to: new, keeping: keptCount)
            for feed in feedsByTable[ObjectIdentifier(table)] ?? [] { feed.tell(changed) }
        }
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
        let view = FilterTable.View(scope: .everything, guestScope: .everything, sender: id)
        return FilterTable(interests, view: view).filters
    }

    /// Every session gets a channel, even for no filters, since the peer may remember cursors that have gone.
    private func update(_ peer: Peer) {
        guard let multiplexer = peer.multiplexer, multiplexer.features.contains(.filters) else { return }
        let view = FilterTable.View(
            scope: peer.topics(for: .publish(isForGuests: false)),
            guestScope: peer.topics(for: .publish(isForGuests: true)),
            sender: named.contains(peer.id) ? peer.id : nil)
        let table = tables[view] ?? FilterTable(interests, view: view)
        tables[view] = table
        if let feed = feeds[peer.id], feed.sender?.isCurrent(for: peer) == true {
            guard feed.table !== table else { return }
            let changed = table.keys.symmetricDifference(feed.table.keys)
            feed.table = table
            return feed.tell(changed)
        }
        let feed = Feed(table)
        feed.sender = TableSender(.filters, on: multiplexer, loop: loop) { [weak feed] in
            Array(feed?.table.keys ?? [])
        } value: { [weak feed] key in
            feed?.table.keys.contains(key) == true ? [] : nil
        }
        feeds[peer.id] = feed
    }
}
