import Mesh
import Model
import Runtime
import Store

/// Commits queued messages, and feeds each peer its own, a batch at a time, whenever it is there.
package final class OutboxService {
    package enum Cancellation { case notQueued, neverSent, mayHaveArrived }

    /// A peer for which something may be queued.
    private final class Feed {
        let demand: Demand
        var isBusy = false
        /// Something was queued after the batch under way was read.
        var hasNews = false
        var retry: Timer?
        var problem: SendFailure?
        /// Every message of the peer's up to this order has expired.
        var expiredThrough: UInt64 = 0
        /// Of the batch under way, but for a large body.
        let claim: MemoryClaim
        /// Of the message that is next, or under way.
        var largeBody: SharedBytes?
        var peer: Peer { demand.peer }

        init(peer: Peer) {
            demand = Demand(peer, for: .queue)
            claim = MemoryClaim(on: peer.memory)
        }

        func finishBatch() {
            isBusy = false
            claim.bytes = 0
            largeBody = nil
        }
    }

    private static let batchBytes = 1 << 20
    /// The same, while memory is short.
    private static let leastBatchBytes = 32 << 10
    /// A larger body is shared among its recipients.
    private static let maxBodyBytes = 64 << 10
    private static let retryDelay = Duration.seconds(5)

    package private(set) var bytes = 0
    /// Queued messages have a run of their own, because they keep their order only among themselves.
    let run: Nonce

    private let runtime: Runtime
    private let storage: Storage
    private let clock: QueueClock
    private let roster: Roster
    private let lanes: Lanes
    private let bodies: QueuedBodies
    private var feeds: [PeerID: Feed] = [:]
    private var departures: Departures
    private lazy var additions = GroupCommit<Outbox.Item, Bool>(loop: runtime.loop) { [weak self] in
        self?.commit($0, completion: $1)
    }
    private lazy var expiryTimer = Timer(on: runtime.loop) { [weak self] in self?.expire() }
    private lazy var removalTimer = Timer(on: runtime.loop) { [weak self] in self?.dropForRemoved() }

    init(runtime: Runtime, storage: Storage, clock: QueueClock, roster: Roster, lanes: Lanes)
        throws(StoreError)
    {
        self.runtime = runtime
        self.storage = storage
        self.clock = clock
        self.roster = roster
        self.lanes = lanes
        bodies = QueuedBodies(storage: storage, budget: runtime.memory)
        run = runtime.loop.randomNonce()
        departures = Departures(run: run)
        let (state, recipients) = try storage.load { store throws(StoreError) in
            (try store.outbox.state(), try store.outbox.recipients())
        }
        adopt(state)
        recipients.forEach(wake)
    }

    /// Why the peer's oldest queued message is not getting through, though the peer is there.
    package func problem(for id: PeerID) -> SendFailure? { feeds[id]?.problem }

    package func timeLeft(until expiry: Duration) -> Duration { max(.zero, expiry - clock.reading) }

    package func list(
        after: Int, limit: Int, completion: @escaping (Result<[Outbox.Listing], StoreError>) -> Void
    ) {
        storage.read(
            { store throws(StoreError) in try store.outbox.list(after: after, limit: limit) },
            completion: completion)
    }

    /// A message whose topic is outside `scope` counts as not queued.
    package func cancel(
        _ id: MessageID, in scope: TopicScope,
        completion: @escaping (Result<Cancellation, StoreError>) -> Void
    ) {
        change { outbox throws(StoreError) in
            try outbox.cancel(id, in: scope)
        } completion: { [self] result in
            // Withdrawn but still queued, it would be overtaken, and then be taken for a repeat.
            guard case .success(true) = result else { return completion(result.map { _ in .notQueued }) }
            for (peer, entry) in feeds {
                if entry.isBusy { lanes[entry.peer].withdraw(id) }
                entry.retry = nil
                feed(peer)
            }
            releaseIdleFeeds()
            completion(.success(departures.contains(id) ? .mayHaveArrived : .neverSent))
        }
    }

    /// Says how many messages waited for the peer. A copy that has already left may still arrive.
    package func drop(for peer: PeerID, completion: @escaping (Result<Int, StoreError>) -> Void) {
        change { outbox throws(StoreError) in
            try outbox.drop(for: peer)
        } completion: { [self] result in
            // They are withdrawn only once they are no longer queued, as in `cancel`.
            if case .success = result, let entry = feeds[peer], entry.isBusy {
                lanes[entry.peer].withdrawQueued()
            }
            releaseIdleFeeds()
            completion(result)
        }
    }

    func expiry(after ttl: Duration?) -> Duration? { ttl.map { clock.reading + $0 } }

    /// `completion` gets a function that gives the failure of each item, if it has one.
    func add(
        _ items: [Outbox.Item], for recipients: Set<PeerID>,
        completion: @escaping ((Int) -> SendFailure?) -> Void
    ) {
        additions.submit(items) { [self] result in
            switch result {
            case .success(let fitted):
                if fitted.contains(true) {
                    storage.reviewRoom()
                    recipients.forEach(wake)
                }
                completion { fitted[$0] ? nil : .outboxFull(limit: runtime.settings.outboxBytes) }
            case .failure(let error): completion { _ in .store(error) }
            }
        }
    }

    func policyChanged() { if !feeds.isEmpty { removalTimer.fire(noLaterThan: runtime.now) } }

    func linkActivated(_ peer: Peer) {
        feeds[peer.id]?.retry = nil
        runtime.loop.afterThisEvent { [self] in feed(peer.id) }
    }

    /// The batch under way gives its memory back, and is read again for the next session.
    func sessionEnded(with peer: Peer) {
        if feeds[peer.id]?.isBusy == true { lanes[peer].withdrawQueued() }
    }

    private func commit(_ items: [Outbox.Item], completion: @escaping (Result<[Bool], StoreError>) -> Void) {
        change(
            { [now = clock.current, limit = runtime.settings.outboxBytes] outbox throws(StoreError) in
                try outbox.add(items, limit: limit, clock: now)
            }, completion: completion)
    }

    private func wake(_ id: PeerID) {
        let entry = feeds[id] ?? Feed(peer: roster.recipient(id))
        feeds[id] = entry
        entry.hasNews = true
        // It may have been removed while the message was being committed.
        if entry.peer.subject.isRemoved { removalTimer.fire(noLaterThan: runtime.now) }
        runtime.loop.afterThisEvent { [self] in feed(id) }
    }

    /// Drops what waits for the members that the fleet has removed.
    private func dropForRemoved() {
        for peer in feeds.values.map(\.peer) where peer.subject.isRemoved {
            drop(for: peer.id) { [self] result in
                guard case .success(let count) = result else {
                    return removalTimer.fire(after: Self.retryDelay)
                }
                guard count > 0 else { return }
                peer.logDropped(count, queued: "messages")
            }
        }
    }

    /// Call when messages have been taken out. Stops dialling the peers that nothing is queued for any more.
    private func releaseIdleFeeds() {
        bodies.endWaits()
        storage.read { store throws(StoreError) in
            Set(try store.outbox.recipients())
        } completion: { [self] result in
            guard case .success(let wanted) = result else { return }
            for (id, entry) in feeds where !wanted.contains(id) && !entry.isBusy { release(id) }
        }
    }

    private func release(_ id: PeerID) {
        feeds[id] = nil
        runtime.health.clear(.outboxStuck, about: id.description)
    }

    private func feed(_ id: PeerID) {
        guard let entry = feeds[id], !entry.isBusy, entry.retry == nil else { return }
        guard entry.peer.isConnected else {
            entry.largeBody = nil
            return
        }
        entry.isBusy = true
        entry.hasNews = false
        let isRoomy = entry.claim.account.admits(Self.batchBytes, .optional)
        entry.claim.bytes = isRoomy ? Self.batchBytes : Self.leastBatchBytes
        let maxBytes = entry.problem == nil ? entry.claim.bytes : 0
        storage.read { [now = clock.reading, after = entry.expiredThrough] store throws(StoreError) in
            try store.outbox.next(
                for: id, after: after, at: now, maxBytes: maxBytes, maxBodyBytes: Self.maxBodyBytes)
        } completion: { [self] result in
            guard case .success(let batch) = result else { return pause(entry, problem: nil) }
            guard batch.entries.isEmpty else { return complete(batch.entries, for: entry) }
            if let order = batch.expiredThrough {
                entry.expiredThrough = order
                entry.hasNews = true
            }
            entry.finishBatch()
            if entry.hasNews { feed(id) } else { release(id) }
        }
    }

    /// Sends the batch, once it has its large body if it lacks one.
    private func complete(_ batch: [Outbox.Entry], for entry: Feed) {
        var first = batch[0]
        entry.largeBody = first.omittedBytes == nil ? nil : bodies[first.record.order]
        guard let bytes = first.omittedBytes else { return send(batch, for: entry) }
        entry.claim.bytes = 0
        if let body = entry.largeBody {
            let message = first.record.message
            first.record = MessageRecord(
                Message(id: message.id, topic: message.topic, body: body.bytes, key: message.key),
                order: first.record.order)
            return send([first], for: entry)
        }
        bodies.load(first.record.order, bytes: bytes) { [self] result in
            guard case .success(let body) = result else { return pause(entry, problem: nil) }
            // The queue is read again, since the message may have been cancelled meanwhile.
            entry.isBusy = false
            entry.largeBody = body
            feed(entry.peer.id)
        }
    }

    private func send(_ batch: [Outbox.Entry], for entry: Feed) {
        let lanes = lanes[entry.peer]
        let now = runtime.now
        let reading = clock.reading
        var remaining = batch.count
        var delivered: [UInt64] = []
        var problem: SendFailure?
        var rest = batch[...]
        // A burst has one deadline, so each is a run of messages that expire together, or never.
        while let first = rest.first {
            let records = rest.prefix { $0.expiry == first.expiry }.map(\.record)
            rest.removeFirst(records.count)
            let deadline = now + (first.expiry.map { $0 - reading } ?? Limits.longestDuration)
            lanes.send(records, kind: .storedMessages, from: .queue, deadline: deadline, isAwaited: false) {
                [self] indices, outcome in
                if outcome.status != .notSent {
                    for record in records[indices] { departures.insert(record.message.id) }
                }
                switch outcome.failure {
                // The peer reads on past one that has expired, and would take it for a
                // repeat if it came again.
                case nil, .refused(.timeout, _, _): delivered += records[indices].map(\.order)
                case .notAllowed(let topic, let label):
                    delivered += records[indices].map(\.order)
                    runtime.health.report(
                        .queuedMessageRefused(by: label, topic: topic), lifetime: .seconds(3600))
                case .timedOut, .withdrawn, .refused(.cancelled, _, _): break
                case let failure: problem = problem ?? failure
                }
                remaining -= indices.count
                if remaining == 0 { confirm(delivered, for: entry, problem: problem) }
            }
        }
    }

    private func confirm(_ orders: [UInt64], for entry: Feed, problem: SendFailure?) {
        let id = entry.peer.id
        change { outbox throws(StoreError) in
            try outbox.confirm(orders, for: id)
        } completion: { [self] result in
            guard case .success = result, problem == nil else { return pause(entry, problem: problem) }
            entry.finishBatch()
            entry.problem = nil
            runtime.health.clear(.outboxStuck, about: id.description)
            // A peer that aborts every channel must not make us spin.
            if orders.isEmpty { pause(entry, problem: nil, for: .milliseconds(200)) } else { feed(id) }
        }
    }

    private func pause(_ entry: Feed, problem: SendFailure?, for delay: Duration = OutboxService.retryDelay) {
        let id = entry.peer.id
        entry.finishBatch()
        entry.problem = problem
        switch problem {
        case nil, .stopping: break
        case let problem?: runtime.health.report(.outboxStuck(id, cause: problem))
        }
        entry.retry = Timer(on: runtime.loop) { [weak self, weak entry] in
            entry?.retry = nil
            self?.feed(id)
        }
        entry.retry?.fire(after: delay)
    }

    private func expire() {
        change { [now = clock.reading] outbox throws(StoreError) in
            try outbox.expire(at: now)
        } completion: { [self] result in
            guard case .success(let count) = result else { return expiryTimer.fire(after: Self.retryDelay) }
            guard count > 0 else { return }
            runtime.log(.info, "queued messages expired: \(count)")
            releaseIdleFeeds()
        }
    }

    private func change<Value: Sendable>(
        _ job: @escaping @Sendable (Outbox) throws(StoreError) -> Value,
        completion: @escaping (Result<Value, StoreError>) -> Void
    ) {
        storage.write { store throws(StoreError) in
            defer { store.reclaimSpace() }
            return (try job(store.outbox), try store.outbox.state())
        } completion: { [self] result in
            if case .success((_, let state)) = result { adopt(state) }
            completion(result.map(\.0))
        }
    }

    private func adopt(_ state: Outbox.State) {
        bytes = state.bytes
        // Not sooner than this, so that a long queue expires in a few commits and not one each.
        expiryTimer.fire(
            noLaterThan: state.nextExpiry.map { runtime.now + max($0 - clock.reading, .milliseconds(100)) })
    }
}
