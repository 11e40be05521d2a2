import Mesh
import Model
import Runtime
import Session

/// Hands live and unreliable messages to subscribers. Nothing is stored or queued here: a live message
/// waits in its channel, and so slows its sender, until every subscriber that is reading has room.
package final class LiveService {
    private static let retryDelay = Duration.milliseconds(250)
    /// How much is handed over between two looks at whether the subscribers have room.
    private static let batchBytes = 32 << 10

    private final class Source {
        let lane: IncomingLane
        let delivery: Delivery
        /// The last one handed over. A sender that has no lanes repeats some after withdrawing another.
        var mark: (run: Nonce, order: UInt64)?

        init(lane: IncomingLane, delivery: Delivery) {
            self.lane = lane
            self.delivery = delivery
        }
    }

    weak var readers: (any MessageReaders)?
    private(set) var receivedCount = 0

    private let loop: any EventLoop
    private let lanes = IncomingLanes<Source>()
    private var isHolding = false
    private lazy var timer = Timer(on: loop) { [weak self] in
        // The kernel reports room only once most of a socket's buffer is free, so a slow reader
        // shows sooner this way.
        self?.readers?.flush()
        self?.drainAll()
    }
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.drainAll() }

    init(loop: any EventLoop) { self.loop = loop }

    /// Call when a subscriber has room, or has gone.
    package func readersChanged() { if isHolding { task.schedule() } }

    func accept(_ channel: Channel, from peer: Peer, delivery: Delivery) {
        lanes.accept(channel, from: peer) {
            Source(lane: $0, delivery: delivery)
        } onReadable: { [weak self] in
            self?.drain($0)
        }
    }

    func sessionEnded(with peer: Peer) { lanes.sessionEnded(with: peer) }

    /// It is dropped for whoever has no room, and if its sender is past its rate.
    func receive(unreliable message: Message, from peer: Peer) {
        guard peer.readyAt <= loop.now, !peer.isCatchingUp,
            peer.attempt(.sendMessage, on: message.topic.text) == .allowed
        else { return }
        peer.spend(message.body.count)
        let records = [MessageRecord(message, order: 0)]
        if readers?.hand(records[...], from: peer, delivery: .unreliable) == .taken(count: 1) {
            receivedCount += 1
        }
    }

    private func drainAll() {
        isHolding = false
        // This comes before the room is used up, or stored messages would wait for as long as live ones come.
        readers?.readInbox()
        let all = lanes.sources.map { (source: $0, turn: loop.randomBits()) }
        for entry in all.sorted(by: { $0.turn < $1.turn }) { drain(entry.source) }
    }

    private func drain(_ source: Source) {
        let receiver = source.lane.receiver
        while case let batch = source.lane.nextBatch(maxBytes: Self.batchBytes, now: loop.now),
            let first = batch.first
        {
            let run = first.message.id.run
            if let mark = source.mark, mark.run == run, first.order <= mark.order {
                receiver.settle(accepted: batch.prefix { $0.order <= mark.order }.count)
                continue
            }
            switch hand(batch, from: source) {
            case .taken(let count):
                source.mark = (run, batch[batch.startIndex + count - 1].order)
                receiver.settle(accepted: count)
            case .notYet: return receiver.settle(accepted: 0)
            case .unheard: receiver.settle(accepted: 0, refusal: .noListener)
            }
        }
    }

    private func hand(_ batch: ArraySlice<MessageRecord>, from source: Source) -> Handover {
        let peer = source.lane.peer
        guard source.delivery == .live else {
            for record in batch { receive(unreliable: record.message, from: peer) }
            return .taken(count: batch.count)
        }
        let isReady = !peer.quota.isMetered || peer.readyAt <= loop.now
        let handover = isReady ? readers?.hand(batch, from: peer, delivery: .live) ?? .unheard : .notYet
        if handover == .notYet {
            isHolding = true
            timer.fire(noLaterThan: isReady ? loop.now + Self.retryDelay : peer.readyAt + .milliseconds(20))
        } else {
            peer.spend(batch[batch.startIndex].message.body.count)
        }
        if case .taken(let count) = handover { receivedCount += count }
        return handover
    }
}
