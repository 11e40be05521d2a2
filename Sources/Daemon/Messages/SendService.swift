import ControlProtocol
import Model
import Session
import Systemd

/// Sends messages, and reports what became of each for each recipient.
final class SendService {
    /// A send outlives the connection that asked for it, so those connections' own bounds are not enough.
    private static let maxPendingBytes = 256 << 20
    private static let overheadBytes = 512

    /// The messages on their way to one peer, which is dialled while there are any.
    private final class Lane {
        let sender = MessageSender(kind: .storedMessages)
        var demand: Demand?
        /// Why the peer cannot be had, while that is being reported.
        var refusal: PeerError?
        var timer: Timer?
    }

    private let node: Node
    private let lookup: PeerLookup
    private var lanes: [PeerID: Lane] = [:]
    private var counter: UInt64 = 0
    private var order: UInt64 = 0
    private var pendingBytes = 0

    init(node: Node, roster: Roster, lookup: PeerLookup) {
        (self.node, self.lookup) = (node, lookup)
        roster.linkObservers.append { [unowned self] peer in
            if let multiplexer = peer.session.multiplexer { lanes[peer.id]?.sender.use(multiplexer) }
        }
        roster.changeObservers.append { [unowned self] peer in
            if peer.session.state == .disconnected, lanes[peer.id]?.sender.isIdle == true {
                lanes[peer.id] = nil
            }
        }
    }

    /// `completion` gets the outcomes in the order of `recipients`, one for each distinct peer.
    func send(
        _ body: [UInt8], topic: Topic, to recipients: [String], timeout: Duration,
        completion: @escaping (MessageID, [SendOutcome]) -> Void
    ) throws(PeerError) {
        guard body.count <= Limits.messageBytes else {
            throw PeerError(
                .tooLarge,
                "the message has \(body.count) bytes; the limit is \(ByteCount.spoken(Limits.messageBytes))")
        }
        let cost = body.count + Self.overheadBytes * recipients.count
        guard pendingBytes + cost <= Self.maxPendingBytes else {
            throw PeerError(
                .busy,
                "\(ByteCount.spoken(Self.maxPendingBytes)) of messages are waiting to be sent; try again later"
            )
        }
        pendingBytes += cost
        counter += 1
        let message = Message(id: MessageID(run: node.run, counter: counter), topic: topic, body: body)
        let deadline = node.now + timeout
        var outcomes = [SendOutcome?](repeating: nil, count: recipients.count)
        var remaining = recipients.count
        var addressed: Set<PeerID> = []
        func finish(_ index: Int, _ outcome: SendOutcome?) {
            outcomes[index] = outcome
            if let outcome { node.counters.sendOutcomes[outcome.status, default: 0] += 1 }
            remaining -= 1
            guard remaining == 0 else { return }
            pendingBytes -= cost
            completion(message.id, outcomes.compactMap { $0 })
        }
        for (index, query) in recipients.enumerated() {
            lookup.find(query, need: .identity, timeout: timeout) { [self] result in
                switch result {
                case .success(let peer):
                    guard addressed.insert(peer.id).inserted else { return finish(index, nil) }
                    deliver(message, to: peer, deadline: deadline) { finish(index, $0) }
                case .failure(let failure):
                    let name = failure.peer?.name ?? query
                    finish(
                        index,
                        SendOutcome(
                            peer: failure.peer?.id, name: name, status: .notSent, error: failure.error))
                }
            }
        }
    }

    func failAll(_ reason: PeerError.Name) { for lane in lanes.values { lane.sender.failAll(reason) } }

    private func deliver(
        _ message: Message, to peer: Peer, deadline: Instant, report: @escaping (SendOutcome) -> Void
    ) {
        let lane = lanes[peer.id] ?? makeLane(for: peer)
        lane.demand =
            lane.demand
            ?? Demand(peer, for: .use) { [unowned lane] error in
                lane.refusal = error
                lane.sender.failAll(error.name)
                lane.refusal = nil
            }
        order += 1
        lane.sender.send(MessageRecord(message, order: order), deadline: deadline) { [unowned lane] outcome in
            report(SendOutcome(outcome, for: peer, bytes: message.body.count, refusal: lane.refusal))
            if lane.sender.isIdle { lane.demand = nil }
        }
        lane.timer?.fire(noLaterThan: lane.sender.deadline)
    }

    private func makeLane(for peer: Peer) -> Lane {
        let lane = Lane()
        lane.timer = Timer(on: node.loop) { [unowned lane, node] in
            lane.sender.timerFired(now: node.now)
            lane.timer?.fire(at: lane.sender.deadline)
        }
        if let multiplexer = peer.session.multiplexer { lane.sender.use(multiplexer) }
        lanes[peer.id] = lane
        return lane
    }
}
