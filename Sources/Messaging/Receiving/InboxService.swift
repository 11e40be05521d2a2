import Mesh
import Model
import Runtime
import Session
import Store

/// Commits the messages that arrive, and only then confirms them.
///
/// One commit is under way at a time, and takes all that came during the last: the busier the
/// senders, the more messages share a sync. What waits meanwhile is held back by its channel's credit.
package final class InboxService {
    private static let maxCommitBytes = 8 << 20
    private static let maxRecentBytes = 4 << 20

    private final class Source {
        let peer: Peer
        var receiver: MessageReceiver?
        var isReady = false

        init(peer: Peer) { self.peer = peer }
    }

    package private(set) var state: Inbox.State
    /// The last commits' messages, so that a subscriber which is a little behind need not read them back.
    package private(set) var recent = RecentMessages()
    weak var readers: (any MessageReaders)?
    private(set) var receivedCount = 0

    private let runtime: Runtime
    private let storage: Storage
    private var sources: [PeerID: Source] = [:]
    private var ready = Queue<Source>()
    private var lastLimit = 0
    private var isCommitting = false
    private lazy var task = CoalescedTask(loop: runtime.loop) { [weak self] in self?.commit() }
    private lazy var recentTimer = Timer(on: runtime.loop) { [weak self] in self?.dropRecentMessages() }
    private lazy var allowanceTimer = Timer(on: runtime.loop) { [weak self] in
        if let self { sources.values.forEach(markReady) }
    }

    init(runtime: Runtime, storage: Storage) throws(StoreError) {
        self.runtime = runtime
        self.storage = storage
        state = try storage.load { $0.inbox.state }
    }

    // MARK: Reading

    package func page(
        after: Int, filter: MessageFilter, limit: Int = .max, maxBytes: Int,
        completion: @escaping (Result<InboxPage, StoreError>) -> Void
    ) {
        storage.read(
            { store throws(StoreError) in
                try store.inbox.page(after: after, filter: filter, limit: limit, maxBytes: maxBytes)
            }, completion: completion)
    }

    /// Finds the `seq` after which the last `count` matching messages come. It searches in steps, so that commits
    /// go on meanwhile, and gives up without a word once `isWanted` is false.
    package func findStart(
        ofLast count: Int, after floor: Int, before end: Int = .max, filter: MessageFilter,
        isWanted: @escaping () -> Bool, completion: @escaping (Result<Int, StoreError>) -> Void
    ) {
        storage.read { store throws(StoreError) in
            try store.inbox.searchBack(from: end, floor: floor, filter: filter, wanted: count)
        } completion: { [self] result in
            guard isWanted() else { return }
            guard case .success(let search) = result, search.wanted > 0 else {
                return completion(result.map(\.after))
            }
            findStart(
                ofLast: search.wanted, after: floor, before: search.after, filter: filter, isWanted: isWanted,
                completion: completion)
        }
    }

    // MARK: Files' messages

    /// Commits a file to arrive. It answers false if there is no room for its message.
    package func reserve(_ arrival: Arrival, completion: @escaping (Result<Bool, StoreError>) -> Void) {
        change { inbox, limit throws(StoreError) in
            try inbox.reserve(arrival, limit: limit)
        } completion: {
            completion($0.map { $0 == [1] })
        }
    }

    /// Stores the message of a file that is in its place.
    package func add(_ arrival: Arrival, completion: @escaping (StoreError?) -> Void) {
        change { [time = runtime.loop.date] inbox, limit throws(StoreError) in
            try inbox.announce(arrival, limit: limit, time: time)
        } completion: {
            completion($0.failure)
        }
    }

    /// Call when a received file has gone, which its message must say from now on.
    package func dropRecentMessages() { recent = RecentMessages() }

    // MARK: Receiving

    func accept(_ channel: Channel, from peer: Peer) {
        let source = sources[peer.id] ?? Source(peer: peer)
        sources[peer.id] = source
        source.receiver?.close()
        source.receiver = MessageReceiver(channel: channel) { [weak self, weak source] in
            if let source { self?.markReady(source) }
        }
    }

    func sessionEnded(with peer: Peer) { sources[peer.id] = nil }

    /// Call when the limit may have changed, or a cursor has gone.
    func trim() {
        let limit = runtime.settings.inboxBytes
        // Whatever still holds the inbox full is reported again.
        if limit != lastLimit { runtime.health.clearAll { $0.kind == .inboxFull } }
        lastLimit = limit
        storage.read { store throws(StoreError) in
            defer { store.reclaimSpace() }
            return (try store.inbox.trim(to: limit), store.inbox.state)
        } completion: { [self] in
            if case .success(let (commit, state)) = $0 { adopt(commit, state) }
        }
    }

    private func adopt(_ commit: Inbox.Commit, _ state: Inbox.State) {
        self.state = state
        if !commit.stored.isEmpty { storage.reviewRoom() }
        for cursor in commit.heldBy { runtime.health.report(.inboxFull(cursor: cursor)) }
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
        change { [batches = taken.map(\.batch), time = runtime.loop.date] inbox, limit throws(StoreError) in
            try inbox.commit(batches, limit: limit, time: time)
        } completion: { [self] result in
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
    private func change(
        _ job: @escaping @Sendable (Inbox, _ limit: Int) throws(StoreError) -> Inbox.Commit,
        completion: @escaping (Result<[Int], StoreError>) -> Void
    ) {
        storage.write { [limit = runtime.settings.inboxBytes] store throws(StoreError) in
            let before = store.inbox.state.bytes
            defer { if store.inbox.state.bytes < before { store.reclaimSpace() } }
            return (try job(store.inbox, limit), store.inbox.state)
        } completion: { [self] result in
            if case .success(let (commit, state)) = result {
                adopt(commit, state)
                receivedCount += commit.stored.count
                announce(commit.stored)
            }
            completion(result.map(\.0.accepted))
        }
    }

    private func announce(_ stored: [StoredMessage]) {
        guard let readers, readers.areSubscribed else { return }
        recent.append(stored)
        recentTimer.fire(noLaterThan: runtime.now + .seconds(1))
        readers.readInbox()
        recent.trim(toBytes: min(runtime.settings.inboxBytes / 8, Self.maxRecentBytes))
    }

    private func take(from source: Source, room: inout Int) -> [MessageRecord] {
        let quota = source.peer.quota
        let now = runtime.now
        var records: [MessageRecord] = []
        while room > 0 {
            guard source.peer.readyAt <= now else {
                // This is a little longer than needed, so that the next commit is not of one message.
                allowanceTimer.fire(noLaterThan: source.peer.readyAt + .milliseconds(20))
                return records
            }
            // A metered peer's come singly, each to be held against its rate.
            guard
                let more = source.receiver?.nextBatch(
                    within: quota.messages, maxBytes: quota.isMetered ? 0 : room),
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
