import ControlProtocol
import Model
import Session

/// Sends messages, and reports what became of each for each recipient.
final class SendService {
    struct Order {
        let recipients: Recipients
        let body: [UInt8]
        let topic: Topic
        let key: String?
        let delivery: Delivery
        let isQueued: Bool
        let ttl: Duration?
        let timeout: Duration
    }

    /// Where an order for one connected peer has led, for as long as nothing changes in the roster.
    final class Destination {
        let run: Nonce
        let success: SendOutcome
        fileprivate let order: Order
        fileprivate let peer: Peer
        fileprivate let lane: Lane
        fileprivate let generation: Int

        fileprivate init(_ order: Order, peer: Peer, lane: Lane, generation: Int) {
            (self.order, self.peer, self.lane, self.generation, run) = (
                order, peer, lane, generation, peer.node.run
            )
            success = SendOutcome(for: peer, status: .delivered)
        }

        /// Trust and blocks reach the roster's observers only after the event that changed them.
        fileprivate var isOpen: Bool {
            !peer.record.isBlocked && (!order.recipients.isTrustedOnly || peer.isTrusted)
        }
    }

    private typealias Recipient = (peer: Peer, report: (SendOutcome) -> Void)

    /// A send outlives the connection that asked for it, so those connections' own bounds are not enough.
    private static let maxPendingBytes = 256 << 20
    static let overheadBytes = 1024

    private let node: Node
    private let addressing: Addressing
    private let lookup: PeerLookup
    private let lanes: Lanes
    private let outbox: OutboxService
    private let datagrams: DatagramService
    private var counter: UInt64 = 0
    private var pendingBytes = 0

    init(
        node: Node, addressing: Addressing, lookup: PeerLookup, lanes: Lanes, outbox: OutboxService,
        datagrams: DatagramService
    ) {
        (self.node, self.addressing, self.lookup) = (node, addressing, lookup)
        (self.lanes, self.outbox, self.datagrams) = (lanes, outbox, datagrams)
    }

    func send(_ order: Order, completion: @escaping (MessageID, Result<[SendOutcome], PeerError>) -> Void)
        throws(PeerError)
    {
        let cost = order.body.count + Self.overheadBytes
        guard pendingBytes + cost <= Self.maxPendingBytes else {
            throw PeerError(
                .busy,
                "\(ByteCount.spoken(Self.maxPendingBytes)) of messages are waiting to be sent; try again later"
            )
        }
        pendingBytes += cost
        counter += 1
        let id = MessageID(run: order.isQueued ? outbox.run : node.run, counter: counter)
        let message = Message(id: id, topic: order.topic, body: order.body, key: order.key)
        let deadline = node.now + order.timeout
        let finish = { [self] (result: Result<[SendOutcome], PeerError>) in
            pendingBytes -= cost
            for outcome in (try? result.get()) ?? [] {
                node.counters.sendOutcomes[outcome.status, default: 0] += 1
            }
            completion(id, result)
        }
        // Those found at once share a queued copy. One found later gets its own, so that it holds up nobody.
        var foundAtOnce: [Recipient]? = []
        addressing.fanOut(
            to: order.recipients,
            need: order.isQueued ? .record : order.delivery == .unreliable ? .connection : .identity,
            skipsAbsent: order.delivery == .unreliable, timeout: order.timeout,
            missed: SendOutcome.init(missed:),
            job: { [self] peer, report in
                if !order.isQueued {
                    deliver(message, by: order.delivery, to: peer, deadline: deadline, report: report)
                } else if foundAtOnce == nil {
                    enqueue(message, ttl: order.ttl, for: [(peer, report)])
                } else {
                    foundAtOnce?.append((peer, report))
                }
            },
            completion: finish)
        enqueue(message, ttl: order.ttl, for: foundAtOnce.take() ?? [])
    }

    /// Call right after `send`. Nil unless later bodies could go the same way without a search.
    func destination(of order: Order) -> Destination? {
        guard !order.isQueued, order.key == nil, order.delivery != .unreliable,
            case .named(let names) = order.recipients.choice, names.count == 1,
            let peer = lookup.connected(names[0])
        else { return nil }
        return Destination(
            order, peer: peer, lane: lane(to: peer, for: order.delivery),
            generation: lookup.generation)
    }

    /// How many bytes may go there now, with `overheadBytes` for each message. More must go as orders.
    func room(for destination: Destination) -> Int {
        destination.generation == lookup.generation && destination.isOpen
            ? Self.maxPendingBytes - pendingBytes : 0
    }

    /// `report` is given the index of each body once, the counter of the first of those, and any failure.
    func send(
        _ bodies: [[UInt8]], to destination: Destination,
        report: @escaping (Range<Int>, UInt64, SendOutcome?) -> Void
    ) {
        let (first, topic, sizes) = (counter + 1, destination.order.topic, bodies.map { $0.count })
        let records = lanes.records(bodies.count) { index in
            Message(
                id: MessageID(run: destination.run, counter: first + UInt64(index)), topic: topic,
                body: bodies[index])
        }
        counter += UInt64(bodies.count)
        pendingBytes += sizes.reduce(Self.overheadBytes * sizes.count, +)
        destination.lane.send(records, deadline: node.now + destination.order.timeout, isAwaited: true) {
            [self] indices, outcome in
            pendingBytes -= sizes[indices].reduce(Self.overheadBytes * indices.count, +)
            let failure =
                outcome == .delivered
                ? nil
                : SendOutcome(
                    outcome, for: destination.peer, bytes: sizes[indices.lowerBound],
                    refusal: destination.lane.refusal)
            node.counters.sendOutcomes[failure?.status ?? .delivered, default: 0] += indices.count
            report(indices, first + UInt64(indices.lowerBound), failure)
        }
    }

    private func lane(to peer: Peer, for delivery: Delivery) -> Lane {
        lanes[peer, delivery == .stored ? .storedMessages : .liveMessages]
    }

    private func deliver(
        _ message: Message, by delivery: Delivery, to peer: Peer, deadline: Instant,
        report: @escaping (SendOutcome) -> Void
    ) {
        guard delivery != .unreliable else {
            datagrams.send(message, to: peer)
            return report(SendOutcome(for: peer, status: .sent))
        }
        let lane = lane(to: peer, for: delivery)
        lane.send(lanes.record(message), deadline: deadline, isAwaited: true) { [unowned lane] outcome in
            report(SendOutcome(outcome, for: peer, bytes: message.body.count, refusal: lane.refusal))
        }
    }

    private func enqueue(_ message: Message, ttl: Duration?, for recipients: [Recipient]) {
        guard !recipients.isEmpty else { return }
        outbox.add(message, for: recipients.map(\.peer.id), ttl: ttl) { error in
            for (peer, report) in recipients { report(SendOutcome(queueingFor: peer, error: error)) }
        }
    }
}
