import ControlProtocol
import Linux
import Model
import Session
import Store
import Systemd

/// Commits queued messages, and feeds each peer its own, a batch at a time, whenever it is there.
final class OutboxService {
    private static let batchBytes = 1 << 20
    private static let retryDelay = Duration.seconds(5)

    struct Saved: Sendable {
        let state: Outbox.State
        let recipients: [PeerID]
        let clock: OutboxClock?

        init(_ outbox: Outbox) throws(StoreError) {
            (state, recipients, clock) = (try outbox.state(), try outbox.recipients(), try outbox.clock())
        }
    }

    enum Cancellation { case notQueued, neverSent, mayHaveArrived }

    /// A peer for which something may be queued.
    private final class Feed {
        let demand: Demand
        var isBusy = false
        /// Something was queued after the batch under way was read.
        var hasNews = false
        var retry: Timer?
        var problem: PeerError?

        init(peer: Peer) { demand = Demand(peer, for: .queue) }
    }

    /// Not the daemon's run, because queued messages and others keep their order only among themselves.
    let run = Nonce.random()
    private(set) var bytes = 0

    private let node: Node
    private let storage: Storage
    private let roster: Roster
    private let lanes: Lanes
    private let start: OutboxClock
    private var feeds: [PeerID: Feed] = [:]
    private lazy var departures = Departures(run: run)
    private lazy var additions = GroupCommit<Outbox.Item, Bool>(loop: node.loop) {
        [unowned self] items, done in
        change(
            { [clock, limit = node.settings.outboxBytes] outbox throws(StoreError) in
                try outbox.add(items, limit: limit, clock: clock)
            }, completion: done)
    }
    private lazy var expiry = Timer(on: node.loop) { [unowned self] in expire() }

    init(_ saved: Saved, node: Node, storage: Storage, roster: Roster, lanes: Lanes) {
        (self.node, self.storage, self.roster, self.lanes) = (node, storage, roster, lanes)
        let (boot, uptime, wall) = (SystemClock.bootID, node.now, SystemClock.timestamp)
        start =
            saved.clock?.advanced(bootID: boot, uptime: uptime, wall: wall)
            ?? OutboxClock(bootID: boot, uptime: uptime, wall: wall)
        adopt(saved.state)
        saveClock()
        saved.recipients.forEach(wake)
        roster.linkObservers.append { [unowned self] peer in
            feeds[peer.id]?.retry = nil
            node.loop.afterThisEvent { [self] in feed(peer.id) }
        }
    }

    var clock: OutboxClock {
        start.advanced(uptime: node.now, wall: SystemClock.timestamp)
    }

    /// Why the peer's oldest queued message is not getting through, though the peer is there.
    func problem(for id: PeerID) -> PeerError? { feeds[id]?.problem }

    func add(
        _ message: Message, for recipients: [PeerID], ttl: Duration?,
        completion: @escaping (PeerError?) -> Void
    ) {
        additions.submit(
            Outbox.Item(message: message, recipients: recipients, expiry: ttl.map { clock.reading + $0 })
        ) { [self] result in
            switch result {
            case .success(true):
                node.health.clear(.diskFull)
                recipients.forEach(wake)
                completion(nil)
            case .success(false):
                let limit = ByteCount.spoken(node.settings.outboxBytes)
                completion(
                    PeerError(
                        .noSpace, "the outbox is full at \(limit); see `peerctl outbox`, or raise OutboxSize="
                    ))
            case .failure(let error): completion(error)
            }
        }
    }

    func cancel(_ id: MessageID, completion: @escaping (Result<Cancellation, PeerError>) -> Void) {
        change { outbox throws(StoreError) in
            try outbox.cancel(id)
        } completion: { [self] result in
            // Withdrawn but still queued, it would be overtaken, and then be taken for a repeat.
            guard case .success(true) = result else { return completion(result.map { _ in .notQueued }) }
            for (peer, entry) in feeds {
                if entry.isBusy { lanes[entry.demand.peer, .storedMessages].sender.withdraw(id) }
                entry.retry = nil
                feed(peer)
            }
            releaseIdleFeeds()
            completion(.success(departures.contains(id) ? .mayHaveArrived : .neverSent))
        }
    }

    /// Says how many messages waited for the peer. A copy that has already left may still arrive.
    func drop(for peer: PeerID, completion: @escaping (Result<Int, PeerError>) -> Void) {
        change { outbox throws(StoreError) in
            try outbox.drop(for: peer)
        } completion: { [self] result in
            // Only once they are no longer queued, as for `cancel`.
            if case .success = result, let entry = feeds[peer], entry.isBusy {
                lanes[entry.demand.peer, .storedMessages].sender.withdrawChained()
            }
            releaseIdleFeeds()
            completion(result)
        }
    }

    /// So that the time to live of a queued message or file is not lost to a reboot of a machine whose wall
    /// clock cannot be believed. `Storage` reports a failure.
    func saveClock() {
        storage.read { [clock] store throws(StoreError) in
            if try store.outbox.needsClock() { try store.outbox.save(clock) }
        } completion: { _ in
        }
    }

    private func wake(_ id: PeerID) {
        let entry = feeds[id] ?? Feed(peer: roster.peer(id))
        feeds[id] = entry
        entry.hasNews = true
        node.loop.afterThisEvent { [self] in feed(id) }
    }

    /// Stops dialling the peers that nothing is queued for any more.
    private func releaseIdleFeeds() {
        storage.read { store throws(StoreError) in
            Set(try store.outbox.recipients())
        } completion: { [self] result in
            guard case .success(let wanted) = result else { return }
            for (id, entry) in feeds where !wanted.contains(id) && !entry.isBusy { release(id) }
        }
    }

    private func release(_ id: PeerID) {
        feeds[id] = nil
        node.health.clear(.outboxStuck, about: id.description)
    }

    private func feed(_ id: PeerID) {
        guard let entry = feeds[id], !entry.isBusy, entry.retry == nil, entry.demand.peer.isConnected else {
            return
        }
        (entry.isBusy, entry.hasNews) = (true, false)
        let maxBytes = entry.problem == nil ? Self.batchBytes : 0
        storage.read { [now = clock.reading] store throws(StoreError) in
            try store.outbox.next(for: id, at: now, maxBytes: maxBytes)
        } completion: { [self] result in
            guard case .success(let batch) = result else { return rest(entry, problem: nil) }
            guard batch.isEmpty else { return send(batch, for: entry) }
            entry.isBusy = false
            if entry.hasNews { feed(id) } else { release(id) }
        }
    }

    private func send(_ batch: [(record: MessageRecord, expiry: Duration?)], for entry: Feed) {
        let peer = entry.demand.peer
        let lane = lanes[peer, .storedMessages]
        var (remaining, delivered, problem) = (batch.count, [UInt64](), PeerError?.none)
        let (now, reading) = (node.now, clock.reading)
        var rest = batch[...]
        // A burst has one deadline, so each is a run of messages that expire together, or never.
        while let first = rest.first {
            let records = rest.prefix { $0.expiry == first.expiry }.map(\.record)
            rest.removeFirst(records.count)
            let deadline = now + (first.expiry.map { $0 - reading } ?? Limits.longestDuration)
            lane.send(records, deadline: deadline, isAwaited: false, isChained: true) {
                [self, unowned lane] indices, outcome in
                if outcome.mayHaveArrived {
                    for record in records[indices] { departures.insert(record.message.id) }
                }
                switch outcome {
                case .delivered: delivered += records[indices].map(\.order)
                case .failed(.timeout, _), .failed(.cancelled, _): break
                case .failed:
                    let bytes = records[indices.lowerBound].message.body.count
                    problem =
                        problem ?? SendOutcome(outcome, for: peer, bytes: bytes, refusal: lane.refusal).error
                }
                remaining -= indices.count
                if remaining == 0 { confirm(delivered, for: entry, problem: problem) }
            }
        }
    }

    private func confirm(_ orders: [UInt64], for entry: Feed, problem: PeerError?) {
        let id = entry.demand.peer.id
        change { outbox throws(StoreError) in
            try outbox.confirm(orders, for: id)
        } completion: { [self] result in
            guard case .success = result, problem == nil else { return rest(entry, problem: problem) }
            (entry.isBusy, entry.problem) = (false, nil)
            node.health.clear(.outboxStuck, about: id.description)
            // A peer that aborts every channel must not make us spin.
            if orders.isEmpty { rest(entry, problem: nil, for: .milliseconds(200)) } else { feed(id) }
        }
    }

    private func rest(_ entry: Feed, problem: PeerError?, for delay: Duration = OutboxService.retryDelay) {
        let peer = entry.demand.peer
        (entry.isBusy, entry.problem) = (false, problem)
        if let problem, problem.name != .stopping { node.health.raise(.outboxStuck(peer, problem)) }
        entry.retry = Timer(on: node.loop) { [unowned self, unowned entry] in
            entry.retry = nil
            feed(peer.id)
        }
        entry.retry?.fire(after: delay)
    }

    private func expire() {
        change { [now = clock.reading] outbox throws(StoreError) in
            try outbox.expire(at: now)
        } completion: { [self] result in
            guard case .success(let count) = result else { return expiry.fire(after: Self.retryDelay) }
            guard count > 0 else { return }
            node.log(.info, "queued messages expired: \(count)")
            releaseIdleFeeds()
        }
    }

    private func change<Value: Sendable>(
        _ job: @escaping @Sendable (Outbox) throws(StoreError) -> Value,
        completion: @escaping (Result<Value, PeerError>) -> Void
    ) {
        storage.write { store throws(StoreError) in
            defer { store.reclaimSpace() }
            return (try job(store.outbox), try store.outbox.state())
        } completion: { [self] result in
            if case .success(let (_, state)) = result { adopt(state) }
            completion(result.map(\.0))
        }
    }

    private func adopt(_ state: Outbox.State) {
        bytes = state.bytes
        // Not sooner than this, so that a long queue expires in a few commits and not one each.
        expiry.fire(
            noLaterThan: state.nextExpiry.map { node.now + max($0 - clock.reading, .milliseconds(100)) })
    }
}
