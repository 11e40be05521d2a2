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
        let lane: IncomingLane
        var isReady = false
        /// Its last commit did not take all, so the next is of one message, to find out which is at fault.
        var isCautious = false

        init(lane: IncomingLane) { self.lane = lane }
    }

    /// One lane's part of a commit.
    private struct Share {
        let source: Source
        let receiver: MessageReceiver
        let batch: Inbox.Batch
    }

    package private(set) var state: Inbox.State
    /// The last commits' messages, so that a subscriber which is a little behind need not read them back.
    package private(set) var recent = RecentMessages()
    weak var readers: (any MessageReaders)?
    private(set) var receivedCount = 0

    private let runtime: Runtime
    private let storage: Storage
    private let lanes = IncomingLanes<Source>()
    private var ready = Queue<Source>()
    private var lastLimit = 0
    private var isCommitting = false
    /// The disk has had no room for a commit. While a lane is cautious after that, no two share one.
    private var isRetryingAlone = false
    private lazy var task = CoalescedTask(loop: runtime.loop) { [weak self] in self?.commit() }
    private lazy var recentTimer = Timer(on: runtime.loop) { [weak self] in self?.dropRecentMessages() }
    private lazy var allowanceTimer = Timer(on: runtime.loop) { [weak self] in
        if let self { lanes.sources.forEach(markReady) }
    }

    init(runtime: Runtime, storage: Storage) throws(StoreError) {
        self.runtime = runtime
        self.storage = storage
        state = try storage.load { $0.inbox.state }
    }

    // MARK: Reading

    /// A message of more than `maxBytes` is left unread, so that the caller can first find memory for it.
    package func page(
        after: Int, filter: MessageFilter, limit: Int = .max, maxBytes: Int,
        completion: @escaping (Result<InboxPage, StoreError>) -> Void
    ) {
        storage.read(
            { store throws(StoreError) in
                try store.inbox.page(
                    after: after, filter: filter, limit: limit, maxBytes: maxBytes, allowsOversized: false)
            }, completion: completion)
    }

    /// Finds the `seq` after which the last `count` matching messages come. It searches in steps, so that
    /// commits go on meanwhile, and gives up without a word once `isWanted` is false.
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
            completion($0.map { $0.accepted == [1] })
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
        lanes.accept(channel, from: peer, makeSource: Source.init) { [weak self] in self?.markReady($0) }
    }

    func sessionEnded(with peer: Peer) { lanes.sessionEnded(with: peer) }

    /// Call when the limit may have changed, or a cursor has gone.
    func trim() {
        let limit = runtime.settings.inboxBytes
        // Whatever still holds the inbox full is reported again.
        if limit != lastLimit { runtime.health.clearAll { $0.kind == .inboxFull } }
        lastLimit = limit
        storage.run { store throws(StoreError) in
            defer { store.reclaimSpace() }
            return (try store.inbox.trim(to: limit), store.inbox.state)
        } completion: { [self] in
            if case .success((let commit, let state)) = $0 { adopt(commit, state) }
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
        var shares: [Share] = []
        var room = Self.maxCommitBytes
        for _ in 0..<ready.count {
            guard room > 0, let source = ready.popFirst() else { break }
            source.isReady = false
            guard case let records = take(from: source, room: &room), !records.isEmpty else { continue }
            let lane = source.lane
            let batch = Inbox.Batch(
                sender: lane.peer.sender, records: records, lane: lane.number ?? 0,
                lastRefused: lane.lastRefused)
            shares.append(Share(source: source, receiver: lane.receiver, batch: batch))
            if isRetryingAlone { break }
        }
        guard !shares.isEmpty else {
            isRetryingAlone = false
            return
        }
        isCommitting = true
        change { [batches = shares.map(\.batch), time = runtime.loop.date] inbox, limit throws(StoreError) in
            try inbox.commit(batches, limit: limit, time: time)
        } completion: { [self] result in
            settle(shares, by: result)
            isCommitting = false
            task.schedule()
        }
    }

    private func settle(_ shares: [Share], by result: Result<Inbox.Commit, StoreError>) {
        let isAlone = shares.count == 1 && shares[0].batch.records.count == 1
        for (index, share) in shares.enumerated() {
            var accepted = 0
            var refusal: PeerError.Name?
            switch result {
            case .success(let commit):
                accepted = commit.accepted[index]
                if accepted < share.batch.records.count {
                    refusal = commit.inDoubt.contains(index) ? .peerUnreachable : .peerFull
                }
            // A disk that has no room for them all may have room for each but one.
            case .failure(let error) where error.kind == .noSpace && !isAlone: break
            case .failure(let error): refusal = error.name
            }
            share.receiver.settle(accepted: accepted, refusal: refusal)
            share.source.isCautious = accepted < share.batch.records.count
            markReady(share.source)
        }
        isRetryingAlone =
            (isRetryingAlone || result.failure?.kind == .noSpace) && ready.contains(where: \.isCautious)
    }

    private func change(
        _ job: @escaping @Sendable (Inbox, _ limit: Int) throws(StoreError) -> Inbox.Commit,
        completion: @escaping (Result<Inbox.Commit, StoreError>) -> Void
    ) {
        storage.write { [limit = runtime.settings.inboxBytes] store throws(StoreError) in
            let before = store.inbox.state.bytes
            defer { if store.inbox.state.bytes < before { store.reclaimSpace() } }
            return (try job(store.inbox, limit), store.inbox.state)
        } completion: { [self] result in
            if case .success((let commit, let state)) = result {
                adopt(commit, state)
                receivedCount += commit.stored.count
                announce(commit.stored)
            }
            completion(result.map(\.0))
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
        let peer = source.lane.peer
        let now = runtime.now
        var records: [MessageRecord] = []
        while room > 0 {
            guard peer.readyAt <= now else {
                // This is a little longer than needed, so that the next commit is not of one message.
                allowanceTimer.fire(noLaterThan: peer.readyAt + .milliseconds(20))
                return records
            }
            let more = source.lane.nextBatch(maxBytes: room, now: now).prefix(source.isCautious ? 1 : .max)
            guard !more.isEmpty else { return records }
            let size = more.indices.reduce(0) { $0 + more[$1].message.body.count }
            peer.spend(size)
            room -= size + more.count * Inbox.overheadBytes
            records += more
            if source.isCautious { break }
        }
        return records
    }
}
