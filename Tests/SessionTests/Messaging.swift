import Model
import Session

/// Sends from one side of a pair to the other, as the daemon does. The inbox outlives restarts.
final class Messaging {
    let pair: Pair
    private(set) var sender: MessageSender
    private(set) var sent: [MessageRecord] = []
    private(set) var outcomes: [MessageID: [MessageSender.Outcome]] = [:]
    private(set) var inbox: [MessageRecord] = []
    var isTrusted = true

    private let isFromLeader: Bool
    private let lane: Int?
    /// As the inbox saves it beside each run's mark.
    private var lastRefused: [Nonce: UInt64] = [:]
    private var refusedInSession: UInt64 = 0
    private var receiver: MessageReceiver?
    private var uncommitted: (receiver: MessageReceiver, records: [MessageRecord])?

    init(isFromLeader: Bool = true, lane: Int? = nil) throws {
        self.isFromLeader = isFromLeader
        self.lane = lane
        pair = try Pair(features: lane == nil ? [] : Feature.allCases)
        sender = MessageSender(kind: .storedMessages, laneNumber: lane)
        listen()
    }

    var source: Side { isFromLeader ? pair.leader : pair.follower }
    var destination: Side { isFromLeader ? pair.follower : pair.leader }
    /// In the order of sending.
    var reports: [MessageSender.Outcome] { sent.flatMap { outcomes[$0.message.id] ?? [] } }

    func send(
        bytes: Int = 10, topic: Topic = .none, timeout: Duration = .seconds(30), order: UInt64? = nil,
        isChained: Bool = false
    ) {
        let order = order ?? UInt64(sent.count + 1)
        let record = makeRecord(order, run: source.hello.run.value, bytes: bytes, topic: topic)
        sent.append(record)
        sender.send([record], deadline: pair.now + timeout, isChained: isChained) { [unowned self] in
            outcomes[record.message.id, default: []].append($1)
        }
    }

    func sendBurst(of count: Int, bytes: Int) {
        let records = (1...count).map {
            makeRecord(UInt64(sent.count + $0), run: source.hello.run.value, bytes: bytes, topic: .none)
        }
        sent += records
        sender.send(records, deadline: pair.now + .seconds(30)) { [unowned self] indices, outcome in
            for record in records[indices] { outcomes[record.message.id, default: []].append(outcome) }
        }
    }

    /// Starts a commit of up to `limit` messages, unless one is under way.
    func read(limit: Int = .max) {
        guard uncommitted == nil, let receiver else { return }
        var records: [MessageRecord] = []
        while records.count < limit,
            case let more = receiver.nextBatch(
                within: isTrusted ? .trusted : .guest, maxBytes: limit == .max ? 4096 : 0, now: pair.now),
            !more.isEmpty
        {
            records += more
        }
        if !records.isEmpty { uncommitted = (receiver, records) }
    }

    /// Finishes the commit, which refuses the message after the first `room`.
    func commit(room: Int = .max) {
        guard let (receiver, records) = uncommitted.take() else { return }
        for (index, record) in records.prefix(room).enumerated() {
            let run = record.message.id.run
            let mark = inbox.last { $0.message.id.run == run }?.order ?? 0
            if record.order > mark {
                inbox.append(record)
                if lane ?? 0 > 0 {
                    lastRefused[run] = max(lastRefused[run] ?? 0, refusedInSession, receiver.lastRefused)
                }
            } else if record.order <= lastRefused[run] ?? 0 {
                return receiver.settle(accepted: index, refusal: .peerUnreachable)
            }
        }
        receiver.settle(accepted: min(room, records.count), refusal: room < records.count ? .peerFull : nil)
    }

    func drain() {
        for _ in 0..<500 {
            pair.settle()
            if sender.isIdle { return }
            read()
            commit()
        }
    }

    func jump(_ duration: Duration) {
        pair.jump(to: pair.now + duration)
        sender.timerFired(now: pair.now)
    }

    func restart(_ side: Side, run: UInt64) throws {
        if side === source {
            sender.failAll(.stopping)
            sender = MessageSender(kind: .storedMessages, laneNumber: lane)
        } else {
            (receiver, uncommitted) = (nil, nil)
        }
        try pair.restart(side, run: run)
        listen()
    }

    private func listen() {
        source.onAction = { [unowned self] in
            if case .activated = $0, let multiplexer = source.session.multiplexer { sender.use(multiplexer) }
        }
        destination.onAction = { [unowned self] in
            guard case .channelOpened(let channel) = $0 else { return }
            guard receiver?.channel.follows(channel) != true else { return channel.abort(.cancelled) }
            let isSameRun =
                (try? Lane(header: channel.header)) == (try? Lane(header: receiver?.channel.header ?? []))
            refusedInSession = isSameRun ? max(refusedInSession, receiver?.lastRefused ?? 0) : 0
            receiver?.close()
            receiver = MessageReceiver(channel: channel, lane: try? Lane(header: channel.header)) {}
        }
    }
}
