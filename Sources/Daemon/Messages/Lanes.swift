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

    fileprivate init(peer: Peer, kind: Channel.Kind) {
        (self.peer, sender) = (peer, MessageSender(kind: kind))
        peer.session.multiplexer.map(sender.use)
    }

    /// Unless `isAwaited`, the peer is not dialled for it.
    func send(
        _ record: MessageRecord, deadline: Instant, isAwaited: Bool, isChained: Bool = false,
        report: @escaping (MessageSender.Outcome) -> Void
    ) {
        send([record], deadline: deadline, isAwaited: isAwaited, isChained: isChained) { report($1) }
    }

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

final class Lanes {
    private var lanes: [PeerID: [Channel.Kind: Lane]] = [:]
    private var order: UInt64 = 0

    init(roster: Roster) {
        roster.linkObservers.append { [unowned self] peer in
            for lane in lanes[peer.id, default: [:]].values { peer.session.multiplexer.map(lane.sender.use) }
        }
        roster.changeObservers.append { [unowned self] peer in
            guard peer.session.state == .disconnected, let held = lanes[peer.id] else { return }
            let busy = held.filter { !$0.value.sender.isIdle }
            lanes[peer.id] = busy.isEmpty ? nil : busy
            if roster.peers[peer.id] == nil {
                lanes[peer.id] = nil
                for lane in busy.values { lane.sender.failAll(.peerUnreachable) }
            }
        }
    }

    subscript(peer: Peer, kind: Channel.Kind) -> Lane {
        if let lane = lanes[peer.id]?[kind] { return lane }
        let lane = Lane(peer: peer, kind: kind)
        lanes[peer.id, default: [:]][kind] = lane
        return lane
    }

    /// For a message that goes into a lane at once.
    func record(_ message: Message) -> MessageRecord {
        order += 1
        return MessageRecord(message, order: order)
    }

    func records(_ count: Int, message: (Int) -> Message) -> [MessageRecord] {
        let first = order + 1
        order += UInt64(count)
        return (0..<count).map { MessageRecord(message($0), order: first + UInt64($0)) }
    }

    func failAll(_ reason: PeerError.Name) {
        for lane in lanes.values.flatMap(\.values) { lane.sender.failAll(reason) }
    }
}
