import Mesh
import Model
import Runtime
import Session

/// One kind of message on its way to one peer, which is dialled while a user waits for any.
final class Lane {
    typealias Report = (Range<Int>, RecipientOutcome) -> Void

    private(set) var pendingBytes = 0

    private let peer: Peer
    private let loop: any EventLoop
    private let sender: MessageSender
    private var demand: Demand?
    private var awaitedCount = 0
    /// Set while we fail messages ourselves. At any other time, a failure is the peer's.
    private var ownFailure: SendFailure?
    private lazy var timer = Timer(on: loop) { [weak self] in self?.timeOut() }

    init(peer: Peer, kind: Channel.Kind, loop: any EventLoop) {
        self.peer = peer
        self.loop = loop
        sender = MessageSender(kind: kind)
        linkActivated()
    }

    var isIdle: Bool { sender.isIdle }

    func linkActivated() { peer.multiplexer.map(sender.use) }

    /// Works as `MessageSender.send` does. Unless `isAwaited`, the peer is not dialled for the records.
    func send(
        _ records: [MessageRecord], deadline: Instant, isAwaited: Bool, isChained: Bool = false,
        report: @escaping Report
    ) {
        let sizes = records.indices.map { records[$0].message.body.count }
        pendingBytes += sizes.reduce(128 * sizes.count, +)
        if isAwaited {
            awaitedCount += records.count
            demand = demand ?? Demand(peer, for: .use) { [weak self] in self?.failAll(.unreached($0)) }
        }
        sender.send(records, deadline: deadline, isChained: isChained) { [weak self] indices, outcome in
            guard let self else { return }
            report(indices, interpret(outcome, bodyBytes: sizes[indices.lowerBound]))
            pendingBytes -= sizes[indices].reduce(128 * indices.count, +)
            if isAwaited { awaitedCount -= indices.count }
            if awaitedCount == 0 { demand = nil }
        }
        timer.fire(noLaterThan: sender.deadline)
    }

    func failAll(_ failure: SendFailure) { failing(with: failure) { sender.failAll(.cancelled) } }

    func withdraw(_ id: MessageID) { failing(with: .withdrawn(peer.label)) { sender.withdraw(id) } }

    func withdrawChained() { failing(with: .withdrawn(peer.label), sender.withdrawChained) }

    private func timeOut() {
        failing(with: .timedOut(peer.label, peer.isConnected ? nil : peer.obstacle)) {
            sender.timerFired(now: loop.now)
        }
        timer.fire(at: sender.deadline)
    }

    private func failing(with failure: SendFailure, _ body: () -> Void) {
        ownFailure = failure
        body()
        ownFailure = nil
    }

    private func interpret(_ outcome: MessageSender.Outcome, bodyBytes: Int) -> RecipientOutcome {
        guard case .failed(let reason, let hasLeft) = outcome else {
            return RecipientOutcome(peer, .delivered)
        }
        let theirs: SendFailure =
            reason == .peerUnreachable
            ? .sessionEnded(peer.label) : .refused(reason, by: peer.label, bodyBytes: bodyBytes)
        // A commit that fails in its sync may still be there after a restart.
        let mayHaveArrived = hasLeft || reason == .storageFailed
        return RecipientOutcome(peer, mayHaveArrived ? .unknown : .notSent, failure: ownFailure ?? theirs)
    }
}
