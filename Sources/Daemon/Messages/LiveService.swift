import ControlProtocol
import Linux
import Model
import Session
import Systemd

/// Hands live and unreliable messages to subscribers. Nothing is stored or queued here: a live message
/// waits in its channel, and so slows its sender, until every subscriber that is reading has room.
final class LiveService {
    private static let retryDelay = Duration.milliseconds(250)
    /// How much is handed over between two looks at whether the subscribers have room.
    private static let batchBytes = 32 << 10

    private final class Source {
        let peer: Peer
        let delivery: Delivery
        var receiver: MessageReceiver?
        var held: [MessageRecord] = []
        /// The last one handed over. A sender repeats some after withdrawing another.
        var mark: (run: Nonce, order: UInt64)?

        init(peer: Peer, delivery: Delivery) { (self.peer, self.delivery) = (peer, delivery) }
    }

    private let node: Node
    private var sources: [PeerID: [Delivery: Source]] = [:]
    private var isHolding = false
    private lazy var timer = Timer(on: node.loop) { [unowned self] in
        // The kernel reports room only once most of a socket's buffer is free; a slow reader shows sooner this way.
        for subscription in node.events.subscriptions { subscription.connection?.flush() }
        drainAll()
    }
    private lazy var task = CoalescedTask(loop: node.loop) { [unowned self] in drainAll() }

    init(node: Node, roster: Roster) {
        self.node = node
        roster.changeObservers.append { [unowned self] in
            if !$0.hasSession { sources[$0.id] = nil }
        }
        node.events.onRoom = { [unowned self] in if isHolding { task.schedule() } }
    }

    func accept(_ channel: Channel, from peer: Peer, delivery: Delivery) {
        let source = sources[peer.id]?[delivery] ?? Source(peer: peer, delivery: delivery)
        sources[peer.id, default: [:]][delivery] = source
        source.receiver?.close()
        source.held = []
        source.receiver = MessageReceiver(channel: channel) { [unowned self, weak source] in
            source.map(drain)
        }
    }

    /// Dropped for whoever has no room, and from a guest that is past its rate.
    func receive(unreliable message: Message, from peer: Peer) {
        guard peer.readyAt <= node.now else { return }
        peer.spend(message.body.count)
        _ = hand(
            [MessageRecord(message, order: 0)], from: peer, delivery: .unreliable,
            to: audience(of: message, from: peer))
    }

    private func drainAll() {
        isHolding = false
        // Before the room is used up, or stored messages would wait for as long as live ones keep coming.
        for subscription in node.events.subscriptions { subscription.resume() }
        for source in sources.values.flatMap(\.values).shuffled() { drain(source) }
    }

    private func drain(_ source: Source) {
        guard let receiver = source.receiver else { return }
        let peer = source.peer
        var accepted = 0
        while receiver.isOpen {
            if source.held.isEmpty {
                // A guest's come singly, each to be held against its rate.
                source.held = receiver.nextAlike(
                    isTrusted: peer.isTrusted, maxBytes: peer.isTrusted ? Self.batchBytes : 0)
            }
            guard let last = source.held.last else { break }
            let mark = source.mark?.run == last.message.id.run ? source.mark?.order ?? 0 : 0
            let repeats = source.held.prefix { $0.order <= mark }.count
            source.held.removeFirst(repeats)
            accepted += repeats
            if source.held.isEmpty { continue }

            if source.delivery == .unreliable {
                for record in source.held { receive(unreliable: record.message, from: peer) }
            } else {
                let (audience, now) = (audience(of: last.message, from: peer), node.now)
                let isSlowed = audience.contains { $0.connection?.isSlow(now: now) == true }
                guard !isSlowed, peer.readyAt <= now else {
                    isHolding = true
                    timer.fire(
                        noLaterThan: isSlowed ? now + Self.retryDelay : peer.readyAt + .milliseconds(20))
                    break
                }
                peer.spend(last.message.body.count)
                guard hand(source.held, from: peer, delivery: .live, to: audience) else {
                    source.held = []
                    return receiver.settle(accepted: accepted, refusal: .noListener)
                }
            }
            accepted += source.held.count
            (source.mark, source.held) = ((last.message.id.run, last.order), [])
        }
        if accepted > 0 { receiver.settle(accepted: accepted) }
    }

    private func audience(of message: Message, from peer: Peer) -> [Subscription] {
        node.events.subscriptions.filter { $0.wants(message, from: peer.subject) }
    }

    /// They share a run and a topic. False if nobody took them.
    private func hand(
        _ records: [MessageRecord], from peer: Peer, delivery: Delivery, to audience: [Subscription]
    ) -> Bool {
        // Asked before anything is written, since subscriptions may share a connection.
        let readers = audience.filter(\.hasRoom)
        // If nobody takes them, the sender hears of the first and sends the rest again.
        for subscription in audience where !subscription.hasRoom {
            subscription.miss(readers.isEmpty ? 1 : records.count)
        }
        guard !readers.isEmpty, let first = records.first?.message else { return false }
        let writer = MessageEventWriter(
            run: first.id.run, from: peer.id, name: peer.record.name?.text ?? "", trusted: peer.isTrusted,
            topic: first.topic.text, delivery: delivery, time: SystemClock.timestamp)
        var lines: [UInt8] = []
        lines.reserveCapacity(records.reduce(0) { $0 + $1.message.body.count + 320 })
        for record in records { writer.write(record.message, seq: nil, to: &lines) }
        node.counters.messagesReceived += records.count
        for subscription in readers { subscription.take(lines) }
        return true
    }
}
