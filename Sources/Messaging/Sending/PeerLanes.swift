import Mesh
import Model
import Runtime
import Session

/// The messages on their way to one peer, which is dialled while a user waits for any.
///
/// Each origin has a lane to itself for as long as it has messages there, so that none waits for another's.
final class PeerLanes {
    typealias Report = (Range<Int>, RecipientOutcome) -> Void

    /// Whose messages must stay in order.
    enum Origin: Hashable {
        case client(Int)
        case queue
    }

    private struct Slot {
        let sender: MessageSender
        var origins: Set<Origin>
    }

    /// The lanes of one delivery.
    private struct Pool {
        /// Carries everything to a peer that has no lanes.
        let shared: MessageSender
        /// By lane number. The first is the queue's.
        var slots: [Slot]

        var senders: [MessageSender] { [shared] + slots.map(\.sender) }
    }

    /// The lanes past these give up their channels whenever they are idle.
    private static let keptLanes = 8
    private static let overheadBytes = 128

    let peer: Peer
    private(set) var pendingBytes: [Channel.Kind: Int] = [:]

    private let loop: any EventLoop
    private var pools: [Channel.Kind: Pool] = [:]
    private var demand: Demand?
    private var awaitedCount = 0
    /// Set while we fail messages ourselves. At any other time, a failure is the peer's.
    private var ownFailure: SendFailure?
    private lazy var timer = Timer(on: loop) { [weak self] in self?.timeOut() }
    private lazy var closeTask = CoalescedTask(loop: loop) { [weak self] in self?.closeIdleLanes() }

    init(peer: Peer, loop: any EventLoop) {
        self.peer = peer
        self.loop = loop
    }

    var isIdle: Bool { senders.allSatisfy(\.isIdle) }

    func linkActivated() {
        guard let multiplexer = peer.multiplexer else { return }
        for pool in pools.values {
            if lacksLanes { pool.shared.absorb(pool.slots.map(\.sender)) }
            for sender in pool.senders { sender.use(multiplexer) }
        }
    }

    /// Works as `MessageSender.send` does, and chains the queue's messages. Unless `isAwaited`, the peer is
    /// not dialled for the records.
    func send(
        _ records: [MessageRecord], kind: Channel.Kind, from origin: Origin, deadline: Instant,
        isAwaited: Bool,
        report: @escaping Report
    ) {
        let sizes = records.indices.map { records[$0].message.body.count }
        let isOneTopic = records.indices.allSatisfy { records[$0].message.topic == records[0].message.topic }
        let topics = records.indices.prefix(isOneTopic ? 1 : .max).map { records[$0].message.topic }
        pendingBytes[kind, default: 0] += sizes.reduce(Self.overheadBytes * sizes.count, +)
        if isAwaited {
            awaitedCount += records.count
            demand =
                demand
                ?? Demand(peer, for: .use) { [weak self] in self?.failAll(.unreached($0)) }
        }
        let sender = sender(for: origin, kind: kind)
        sender.send(records, deadline: deadline, isChained: origin == .queue) {
            [weak self] indices, outcome in
            guard let self else { return }
            pendingBytes[kind, default: 0] -= sizes[indices].reduce(Self.overheadBytes * indices.count, +)
            let first = indices.lowerBound
            report(
                indices, interpret(outcome, bodyBytes: sizes[first], topic: topics[isOneTopic ? 0 : first]))
            if isAwaited { awaitedCount -= indices.count }
            if awaitedCount == 0 { demand = nil }
            if pools[kind]?.slots.count ?? 0 > Self.keptLanes { closeTask.schedule() }
        }
        timer.fire(noLaterThan: sender.deadline)
    }

    func failAll(_ failure: SendFailure) { failing(with: failure) { $0.failAll(.cancelled) } }

    func withdraw(_ id: MessageID) { failing(with: .withdrawn(peer.label)) { $0.withdraw(id) } }

    func withdrawQueued() { failing(with: .withdrawn(peer.label)) { $0.withdrawChained() } }

    /// Fails the clients' messages on one of `senders`, to free their memory.
    func giveWay(on sender: MessageSender) {
        let bytes = pendingBytes.values.reduce(0, +)
        failing(with: .peerHoldsTooMuch(peer.label, bytes: bytes)) {
            if $0 === sender { $0.withdrawUnchained() }
        }
    }

    var senders: [MessageSender] { pools.values.flatMap(\.senders) }

    /// Until a session shows otherwise, the peer is taken to have them.
    private var lacksLanes: Bool { peer.multiplexer?.features.contains(.lanes) == false }

    private func sender(for origin: Origin, kind: Channel.Kind) -> MessageSender {
        var pool =
            pools.removeValue(forKey: kind)
            ?? Pool(
                shared: makeSender(kind, number: nil),
                slots: [Slot(sender: makeSender(kind, number: Lane.queueNumber), origins: [.queue])])
        defer { pools[kind] = pool }
        // What was sent before the peer was upgraded must not be overtaken.
        guard !lacksLanes, pool.shared.isIdle else { return pool.shared }
        if let own = pool.slots.first(where: { $0.origins.contains(origin) }) { return own.sender }
        if let idle = pool.slots.indices.dropFirst().first(where: { pool.slots[$0].sender.isIdle }) {
            pool.slots[idle].origins = [origin]
            return pool.slots[idle].sender
        }
        guard pool.slots.count > Lane.lastNumber else {
            pool.slots.append(Slot(sender: makeSender(kind, number: pool.slots.count), origins: [origin]))
            return pool.slots[pool.slots.count - 1].sender
        }
        let least =
            pool.slots.indices.dropFirst().min { pool.slots[$0].origins.count < pool.slots[$1].origins.count }
            ?? 1
        pool.slots[least].origins.insert(origin)
        return pool.slots[least].sender
    }

    private func makeSender(_ kind: Channel.Kind, number: Int?) -> MessageSender {
        let sender = MessageSender(kind: kind, laneNumber: number)
        peer.multiplexer.map(sender.use)
        return sender
    }

    private func closeIdleLanes() {
        for kind in pools.keys {
            while let slots = pools[kind]?.slots, slots.count > Self.keptLanes,
                slots[slots.count - 1].sender.isIdle
            {
                pools[kind]?.slots.removeLast().sender.close()
            }
        }
    }

    private func timeOut() {
        failing(with: .timedOut(peer.label, peer.isConnected ? nil : peer.obstacle)) {
            $0.timerFired(now: loop.now)
        }
        timer.fire(at: senders.compactMap(\.deadline).min())
    }

    private func failing(with failure: SendFailure, _ body: (MessageSender) -> Void) {
        ownFailure = failure
        senders.forEach(body)
        ownFailure = nil
    }

    private func interpret(_ outcome: MessageSender.Outcome, bodyBytes: Int, topic: Topic) -> RecipientOutcome
    {
        guard case .failed(let reason, let hasLeft) = outcome else {
            return RecipientOutcome(peer, .delivered)
        }
        let theirs: SendFailure =
            switch reason {
            case .peerUnreachable: .sessionEnded(peer.label)
            case .notAllowed: .notAllowed(topic, by: peer.label)
            default: .refused(reason, by: peer.label, bodyBytes: bodyBytes)
            }
        // A commit that fails in its sync may still be there after a restart.
        let mayHaveArrived = hasLeft || reason == .storageFailed
        return RecipientOutcome(peer, mayHaveArrived ? .unknown : .notSent, failure: ownFailure ?? theirs)
    }
}
