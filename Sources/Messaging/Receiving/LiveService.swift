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
        let peer: Peer
        let delivery: Delivery
        var receiver: MessageReceiver?
        var held: ArraySlice<MessageRecord> = []
        /// The last one handed over. A sender repeats some after withdrawing another.
        var mark: (run: Nonce, order: UInt64)?

        init(peer: Peer, delivery: Delivery) {
            self.peer = peer
            self.delivery = delivery
        }
    }

    weak var readers: (any MessageReaders)?
    private(set) var receivedCount = 0

    private let loop: any EventLoop
    private var sources: [PeerID: [Delivery: Source]] = [:]
    private var isHolding = false
    private lazy var timer = Timer(on: loop) { [weak self] in
        // The kernel reports room only once most of a socket's buffer is free, so a slow reader shows sooner this way.
        self?.readers?.flush()
        self?.drainAll()
    }
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.drainAll() }

    init(loop: any EventLoop) { self.loop = loop }

    /// Call when a subscriber has room, or has gone.
    package func readersChanged() { if isHolding { task.schedule() } }

    func accept(_ channel: Channel, from peer: Peer, delivery: Delivery) {
        let source = sources[peer.id]?[delivery] ?? Source(peer: peer, delivery: delivery)
        sources[peer.id, default: [:]][delivery] = source
        source.receiver?.close()
        source.held = []
        source.receiver = MessageReceiver(channel: channel) { [weak self, weak source] in
            if let source { self?.drain(source) }
        }
    }

    func sessionEnded(with peer: Peer) { sources[peer.id] = nil }

    /// It is dropped for whoever has no room, and if its sender is past its rate.
    func receive(unreliable message: Message, from peer: Peer) {
        guard peer.readyAt <= loop.now else { return }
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
        let all = sources.values.flatMap(\.values).map { (source: $0, turn: loop.randomBits()) }
        for entry in all.sorted(by: { $0.turn < $1.turn }) { drain(entry.source) }
    }

    private func drain(_ source: Source) {
        guard let receiver = source.receiver else { return }
        var accepted = 0
        draining: while receiver.isOpen {
            if source.held.isEmpty { accepted += refill(source, from: receiver) }
            guard let first = source.held.first else { break }
            switch hand(from: source) {
            case .taken(let count):
                source.mark = (first.message.id.run, source.held[source.held.startIndex + count - 1].order)
                source.held = count == source.held.count ? [] : source.held.dropFirst(count)
                accepted += count
            case .notYet: break draining
            case .unheard:
                source.held = []
                return receiver.settle(accepted: accepted, refusal: .noListener)
            }
        }
        if accepted > 0 { receiver.settle(accepted: accepted) }
    }

    /// Returns how many repeats it has passed over.
    private func refill(_ source: Source, from receiver: MessageReceiver) -> Int {
        let quota = source.peer.quota
        var repeats = 0
        while source.held.isEmpty {
            // A metered peer's come singly, each to be held against its rate.
            let batch = receiver.nextBatch(
                within: quota.messages, maxBytes: quota.isMetered ? 0 : Self.batchBytes)
            guard let first = batch.first else { break }
            let mark = source.mark.flatMap { $0.run == first.message.id.run ? $0.order : nil } ?? 0
            source.held = batch.drop { $0.order <= mark }
            repeats += batch.count - source.held.count
        }
        return repeats
    }

    private func hand(from source: Source) -> Handover {
        let peer = source.peer
        guard source.delivery == .live else {
            for record in source.held { receive(unreliable: record.message, from: peer) }
            return .taken(count: source.held.count)
        }
        let isReady = !peer.quota.isMetered || peer.readyAt <= loop.now
        let handover = isReady ? readers?.hand(source.held, from: peer, delivery: .live) ?? .unheard : .notYet
        if handover == .notYet {
            isHolding = true
            timer.fire(noLaterThan: isReady ? loop.now + Self.retryDelay : peer.readyAt + .milliseconds(20))
        } else {
            peer.spend(source.held[source.held.startIndex].message.body.count)
        }
        if case .taken(let count) = handover { receivedCount += count }
        return handover
    }
}
