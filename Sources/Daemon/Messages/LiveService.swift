import ControlProtocol
import Linux
import Model
import Session
import Systemd

/// Hands live and unreliable messages to subscribers. Nothing is stored or queued here: a live message
/// waits in its channel, and so slows its sender, until every subscriber that is reading has room.
final class LiveService {
    private static let retryDelay = Duration.milliseconds(250)

    private final class Source {
        let peer: Peer
        let delivery: Delivery
        var receiver: MessageReceiver?
        var held: MessageRecord?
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
            if $0.session.state == .disconnected { sources[$0.id] = nil }
        }
        node.events.onRoom = { [unowned self] in if isHolding { task.schedule() } }
    }

    func accept(_ channel: Channel, from peer: Peer, delivery: Delivery) {
        let source = sources[peer.id]?[delivery] ?? Source(peer: peer, delivery: delivery)
        sources[peer.id, default: [:]][delivery] = source
        source.receiver?.close()
        source.held = nil
        source.receiver = MessageReceiver(channel: channel) { [unowned self, weak source] in source.map(drain)
        }
    }

    /// Dropped for whoever has no room, and from a guest that is past its rate.
    func receive(unreliable message: Message, from peer: Peer) {
        guard peer.readyAt <= node.now else { return }
        peer.spend(message.body.count)
        _ = hand(message, from: peer, delivery: .unreliable, to: audience(of: message, from: peer))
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
        while receiver.isOpen, let record = source.held.take() ?? receiver.next(isTrusted: peer.isTrusted) {
            let message = record.message
            if source.mark?.run == message.id.run, record.order <= source.mark?.order ?? 0 {
                accepted += 1
                continue
            }
            if source.delivery == .unreliable {
                receive(unreliable: message, from: peer)
            } else {
                let (audience, now) = (audience(of: message, from: peer), node.now)
                let isSlowed = audience.contains { $0.connection?.isSlow(now: now) == true }
                guard !isSlowed, peer.readyAt <= now else {
                    (source.held, isHolding) = (record, true)
                    timer.fire(
                        noLaterThan: isSlowed ? now + Self.retryDelay : peer.readyAt + .milliseconds(20))
                    break
                }
                peer.spend(message.body.count)
                guard hand(message, from: peer, delivery: .live, to: audience) else {
                    return receiver.settle(accepted: accepted, refusal: .noListener)
                }
            }
            source.mark = (message.id.run, record.order)
            accepted += 1
        }
        if accepted > 0 { receiver.settle(accepted: accepted) }
    }

    private func audience(of message: Message, from peer: Peer) -> [Subscription] {
        node.events.subscriptions.filter { $0.wants(message, from: peer.subject) }
    }

    /// False if nobody took it.
    private func hand(_ message: Message, from peer: Peer, delivery: Delivery, to audience: [Subscription])
        -> Bool
    {
        guard !audience.isEmpty else { return false }
        let event = ReceivedMessage(
            seq: nil, id: message.id.description, from: peer.id, name: peer.record.name?.text ?? "",
            trusted: peer.isTrusted,
            topic: message.topic.text, delivery: delivery, body: message.body, time: SystemClock.timestamp)
        let line = DaemonLine.event(event.fields).json.line
        node.counters.messagesReceived += 1
        return audience.count { $0.offer(line) } > 0
    }
}
