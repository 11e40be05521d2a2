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

    /// A send outlives the connection that asked for it, so those connections' own bounds are not enough.
    private static let maxPendingBytes = 256 << 20
    private static let overheadBytes = 1024

    private let node: Node
    private let addressing: Addressing
    private let lanes: Lanes
    private let outbox: OutboxService
    private let datagrams: DatagramService
    private var counter: UInt64 = 0
    private var pendingBytes = 0

    init(node: Node, addressing: Addressing, lanes: Lanes, outbox: OutboxService, datagrams: DatagramService)
    {
        (self.node, self.addressing, self.lanes, self.outbox, self.datagrams) = (
            node, addressing, lanes, outbox, datagrams
        )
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
        addressing.fanOut(
            to: order.recipients,
            need: order.isQueued ? .record : order.delivery == .unreliable ? .connection : .identity,
            timeout: order.timeout,
            missed: { SendOutcome(peer: $0.peer, name: $0.name, status: .notSent, error: $0.error) },
            job: { [self] peer, report in
                if order.isQueued {
                    return report(SendOutcome(peer: peer.id, name: peer.name?.text ?? "", status: .queued))
                }
                deliver(message, by: order.delivery, to: peer, deadline: deadline, report: report)
            },
            completion: { [self] result in
                guard order.isQueued, case .success(let outcomes) = result else { return finish(result) }
                enqueue(message, ttl: order.ttl, outcomes: outcomes) { finish(.success($0)) }
            })
    }

    private func deliver(
        _ message: Message, by delivery: Delivery, to peer: Peer, deadline: Instant,
        report: @escaping (SendOutcome) -> Void
    ) {
        guard delivery != .unreliable else {
            datagrams.send(message, to: peer)
            return report(SendOutcome(peer: peer.id, name: peer.name?.text ?? "", status: .sent))
        }
        let lane = lanes[peer, delivery == .stored ? .storedMessages : .liveMessages]
        lane.send(lanes.record(message), deadline: deadline, isAwaited: true) { [unowned lane] outcome in
            report(SendOutcome(outcome, for: peer, bytes: message.body.count, refusal: lane.refusal))
        }
    }

    /// `outcomes` say `queued` of those that will be, once the commit has succeeded.
    private func enqueue(
        _ message: Message, ttl: Duration?, outcomes: [SendOutcome],
        completion: @escaping ([SendOutcome]) -> Void
    ) {
        let recipients = outcomes.filter { $0.status == .queued }.compactMap(\.peer)
        guard !recipients.isEmpty else { return completion(outcomes) }
        outbox.add(message, for: recipients, ttl: ttl) { error in
            completion(
                outcomes.map {
                    error == nil || $0.status != .queued
                        ? $0 : SendOutcome(peer: $0.peer, name: $0.name, status: .notSent, error: error)
                })
        }
    }
}
