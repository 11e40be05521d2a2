import Linux
import Model
import Session
import Store
import Systemd

/// Commits the messages that arrive, and only then confirms them.
///
/// One commit is under way at a time, and takes all that came during the last: the busier the
/// senders, the more messages share a sync. What waits meanwhile is held back by its channel's credit.
final class InboxService {
    private static let maxCommitBytes = 8 << 20
    private static let maxRecentBytes = 4 << 20

    private final class Source {
        let peer: Peer
        var receiver: MessageReceiver?
        var isReady = false

        init(peer: Peer) { self.peer = peer }
    }

    private(set) var state: Inbox.State
    /// The last commits' messages, so that a subscriber which is a little behind need not read them back.
    private(set) var recent = RecentMessages()

    private let node: Node
    private let storage: Storage
    private var sources: [PeerID: Source] = [:]
    private var ready = Queue<Source>()
    private var lastLimit = 0
    private var isCommitting = false
    private lazy var task = CoalescedTask(loop: node.loop) { [unowned self] in commit() }
    private lazy var recentTimer = Timer(on: node.loop) { [unowned self] in recent = RecentMessages() }
    private lazy var allowanceTimer = Timer(on: node.loop) { [unowned self] in
        sources.values.forEach(markReady)
    }

    init(state: Inbox.State, node: Node, storage: Storage, roster: Roster) {
        (self.state, self.node, self.storage) = (state, node, storage)
        roster.changeObservers.append { [unowned self] peer in
            if !peer.hasSession { sources[peer.id] = nil }
        }
    }

    func accept(_ channel: Channel, from peer: Peer) {
        let source = sources[peer.id] ?? Source(peer: peer)
        sources[peer.id] = source
        source.receiver?.close()
        source.receiver = MessageReceiver(channel: channel) { [unowned self, weak source] in
            source.map(markReady)
        }
    }

    /// Commits a file to arrive. Fails with `peerFull` if there is no room for its message.
    func reserve(_ arrival: Arrival, completion: @escaping (PeerError?) -> Void) {
        change { inbox, limit throws(StoreError) in
            try inbox.reserve(arrival, limit: limit)
        } completion: { result in
            guard case .success(let accepted) = result else { return completion(result.failure) }
            completion(accepted == [1] ? nil : PeerError(.peerFull, "the inbox is full"))
        }
    }

    /// Stores the message of a file that is in its place.
    func add(_ arrival: Arrival, completion: @escaping (PeerError?) -> Void) {
        change { [time = SystemClock.timestamp] inbox, limit throws(StoreError) in
            try inbox.announce(arrival, limit: limit, time: time)
        } completion: {
            completion($0.failure)
        }
    }

    /// Call when a received file has gone, which its message must say from now on.
    func dropRecentMessages() { recent = RecentMessages() }

    /// Call when the limit may have changed, or a cursor has gone.
    func trim() {
        // Whatever still holds the inbox full is reported again.
        for finding in node.health.findings
        where finding.kind == .inboxFull && lastLimit != node.settings.inboxBytes {
            node.health.clear(.inboxFull, about: finding.subject)
        }
        lastLimit = node.settings.inboxBytes
        storage.read { [limit = node.settings.inboxBytes] store throws(StoreError) in
            defer { store.reclaimSpace() }
            return (try store.inbox.trim(to: limit), store.inbox.state)
        } completion: { [self] in
            if case .success(let (commit, state)) = $0 { adopt(commit, state) }
        }
    }

    private func adopt(_ commit: Inbox.Commit, _ state: Inbox.State) {
        self.state = state
        if !commit.stored.isEmpty { node.health.clear(.diskFull) }
        for cursor in commit.heldBy { node.health.raise(.inboxFull(cursor: cursor.text)) }
    }

    private func markReady(_ source: Source) {
        if !source.isReady { ready.append(source) }
        source.isReady = true
        task.schedule()
    }

    private func commit() {
        guard !isCommitting else { return }
        var taken: [(receiver: MessageReceiver, batch: Inbox.Batch)] = []
        var room = Self.maxCommitBytes
        for _ in 0..<ready.count {
            guard room > 0, let source = ready.popFirst() else { break }
            source.isReady = false
            guard let receiver = source.receiver, case let records = take(from: source, room: &room),
                !records.isEmpty
            else { continue }
            taken.append((receiver, Inbox.Batch(sender: source.peer.sender, records: records)))
        }
        guard !taken.isEmpty else { return }
        isCommitting = true
        store(taken.map(\.batch)) { [self] result in
            for (index, (receiver, batch)) in taken.enumerated() {
                let count = (try? result.get()[index]) ?? 0
                receiver.settle(
                    accepted: count,
                    refusal: result.failure?.name ?? (count < batch.records.count ? .peerFull : nil))
            }
            isCommitting = false
            task.schedule()
        }
    }

    /// Says how many of each batch the inbox now has.
    private func store(_ batches: [Inbox.Batch], completion: @escaping (Result<[Int], PeerError>) -> Void) {
        change(
            { [time = SystemClock.timestamp] inbox, limit throws(StoreError) in
                try inbox.commit(batches, limit: limit, time: time)
            }, completion: completion)
    }

    private func change(
        _ job: @escaping @Sendable (Inbox, _ limit: Int) throws(StoreError) -> Inbox.Commit,
        completion: @escaping (Result<[Int], PeerError>) -> Void
    ) {
        storage.write { [limit = node.settings.inboxBytes] store throws(StoreError) in
            let before = store.inbox.state.bytes
            defer { if store.inbox.state.bytes < before { store.reclaimSpace() } }
            return (try job(store.inbox, limit), store.inbox.state)
        } completion: { [self] result in
            if case .success(let (commit, state)) = result {
                adopt(commit, state)
                node.counters.messagesReceived += commit.stored.count
                announce(commit.stored)
            }
            completion(result.map(\.0.accepted))
        }
    }

    private func announce(_ stored: [StoredMessage]) {
        guard !node.events.subscriptions.isEmpty else { return }
        recent.append(stored)
        recentTimer.fire(noLaterThan: node.now + .seconds(1))
        for subscription in node.events.subscriptions { subscription.resume() }
        recent.trim(toBytes: min(node.settings.inboxBytes / 8, Self.maxRecentBytes))
    }

    private func take(from source: Source, room: inout Int) -> [MessageRecord] {
        let (isTrusted, now) = (source.peer.isTrusted, node.now)
        var records: [MessageRecord] = []
        while room > 0 {
            guard source.peer.readyAt <= now else {
                // A little longer than needed, so that the next commit is not of one message.
                allowanceTimer.fire(noLaterThan: source.peer.readyAt + .milliseconds(20))
                return records
            }
            // A guest's come singly, each to be held against its rate.
            guard let more = source.receiver?.nextAlike(isTrusted: isTrusted, maxBytes: isTrusted ? room : 0),
                !more.isEmpty
            else { return records }
            let size = more.reduce(0) { $0 + $1.message.body.count }
            source.peer.spend(size)
            room -= size + more.count * Inbox.overheadBytes
            records += more
        }

        markReady(source)
        return records
    }
}

extension Peer {
    var sender: Sender { Sender(id: id, name: record.name?.text ?? "", isTrusted: isTrusted) }
}
