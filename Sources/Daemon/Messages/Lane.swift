import Model
import Session
import Systemd

/// One kind of message on its way to one peer, which is dialled while a user waits for any.
final class Lane {
    let sender: MessageSender
    /// Why the peer cannot be had, while that is being reported.
    private(set) var refusal: PeerError?
    private(set) var pendingBytes = 0

    private let peer: Peer
    private var demand: Demand?
    private var awaited = 0
    private lazy var timer: Timer = Timer(on: peer.node.loop) { [unowned self] in
        sender.timerFired(now: peer.node.now)
        timer.fire(at: sender.deadline)
    }

    init(peer: Peer, kind: Channel.Kind) {
        (self.peer, sender) = (peer, MessageSender(kind: kind))
        peer.session.multiplexer.map(sender.use)
    }

    func send(
        _ record: MessageRecord, deadline: Instant, isAwaited: Bool,
        report: @escaping (MessageSender.Outcome) -> Void
    ) {
        send([record], deadline: deadline, isAwaited: isAwaited) { report($1) }
    }

    /// As `MessageSender.send`. Unless `isAwaited`, the peer is not dialled for them.
    func send(
        _ records: [MessageRecord], deadline: Instant, isAwaited: Bool, isChained: Bool = false,
        report: @escaping (Range<Int>, MessageSender.Outcome) -> Void
    ) {
        let costs = records.map { $0.message.body.count + 128 }
        pendingBytes += costs.reduce(0, +)

        if isAwaited {
            awaited += records.count
            demand =
                demand
                ?? Demand(peer, for: .use) { [unowned self] error in
                    refusal = error
                    sender.failAll(error.name)
                    refusal = nil
                }
        }
        sender.send(records, deadline: deadline, isChained: isChained) { [unowned self] indices, outcome in
            report(indices, outcome)
            pendingBytes -= costs[indices].reduce(0, +)
            if isAwaited { awaited -= indices.count }
            if awaited == 0 { demand = nil }
        }
        timer.fire(noLaterThan: sender.deadline)
    }
}
