import Mesh
import Model
import Runtime

/// Gives one lane its messages no faster than the peer takes them. The others wait here, where a member that
/// lags costs no copy of its own, and where a message that only waits its turn does not spend its timeout.
final class Pacer {
    typealias Report = (Range<Int>, RecipientOutcome) -> Void
    /// Puts some of a group's messages into the lane, with a deadline, and reports on
    /// them by their positions.
    typealias Transmit = (SendGroup, Range<Int>, Instant, @escaping Report) -> Void

    private struct Parcel {
        let group: SendGroup
        /// The recipient's, among the group's.
        let place: Int
        var positions: Range<Int>
    }

    /// The bounds on what is in the lane. The least takes a few seconds on the slowest links.
    private static let windows = (64 << 10)...(16 << 20)
    private static let overheadBytes = 64
    /// The window grows while receipts come sooner than this, and otherwise shrinks.
    private static let targetDelay = Duration.seconds(1)
    /// Deadlines this close are met together, since each meeting walks all that waits.
    private static let deadlineSlack = Duration.milliseconds(100)

    /// Called when it has nothing waiting and nothing in the lane.
    var onIdle: (() -> Void)?
    private(set) var waitingBytes = 0

    private let peer: Peer
    private let loop: any EventLoop
    private let transmit: Transmit
    private var waiting = Queue<Parcel>()
    private var window = 256 << 10
    private var laneBytes = 0
    private var lastReceipt = Instant.zero
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.advance() }
    private lazy var timer = Timer(on: loop) { [weak self] in self?.timeOut() }

    init(peer: Peer, loop: any EventLoop, transmit: @escaping Transmit) {
        self.peer = peer
        self.loop = loop
        self.transmit = transmit
    }

    /// While it has, later messages for its lane must go through it too, to keep their order.
    var hasWaiting: Bool { !waiting.isEmpty }

    func send(_ positions: Range<Int>, of group: SendGroup, place: Int) {
        waiting.append(Parcel(group: group, place: place, positions: positions))
        waitingBytes += Self.cost(of: group.sizes[positions])
        advance()
        if hasWaiting { timer.fire(noLaterThan: group.deadline) }
    }

    private static func cost(of sizes: ArraySlice<Int>) -> Int {
        sizes.reduce(overheadBytes * sizes.count, +)
    }

    private func deadline(of group: SendGroup) -> Instant {
        group.options.hasDefaultTimeout
            ? max(group.deadline, lastReceipt + group.options.timeout) : group.deadline
    }

    private func advance() {
        while laneBytes < window, let parcel = waiting.first {
            // One whose time is up must not leave, or nobody could say that it was not sent.
            guard deadline(of: parcel.group) > loop.now else {
                _ = waiting.popFirst()
                fail(parcel, timedOut)
                continue
            }
            var end = parcel.positions.lowerBound
            while laneBytes < window, end < parcel.positions.upperBound {
                laneBytes += parcel.group.sizes[end] + Self.overheadBytes
                end += 1
            }
            waitingBytes -= Self.cost(of: parcel.group.sizes[parcel.positions.lowerBound..<end])
            waiting[0].positions = end..<parcel.positions.upperBound
            if waiting[0].positions.isEmpty { _ = waiting.popFirst() }
            transmit(parcel.group, parcel.positions.lowerBound..<end, deadline(of: parcel.group)) {
                [self, start = loop.now] in ended($0, of: parcel, with: $1, after: loop.now - start)
            }
        }
        if laneBytes == 0 { onIdle?() }
    }

    private func ended(
        _ positions: Range<Int>, of parcel: Parcel, with outcome: RecipientOutcome, after delay: Duration
    ) {
        let bytes = Self.cost(of: parcel.group.sizes[positions])
        laneBytes -= bytes
        parcel.group.record(outcome, for: parcel.place, at: positions)
        switch outcome.failure {
        case nil, .refused, .notAllowed:
            lastReceipt = loop.now
            window += delay < Self.targetDelay ? bytes : -bytes / 2
            window = min(max(window, Self.windows.lowerBound), Self.windows.upperBound)
        case .stopping(let label): while let next = waiting.popFirst() { fail(next, .stopping(label)) }
        default: break
        }
        task.schedule()
    }

    private var timedOut: SendFailure { .timedOut(peer.label, peer.isConnected ? nil : peer.obstacle) }

    private func timeOut() {
        let all = waiting
        let now = loop.now
        waiting = Queue()
        for parcel in all {
            if deadline(of: parcel.group) > now { waiting.append(parcel) } else { fail(parcel, timedOut) }
        }
        timer.fire(at: waiting.map { deadline(of: $0.group) }.min().map { max($0, now + Self.deadlineSlack) })
    }

    private func fail(_ parcel: Parcel, _ failure: SendFailure) {
        waitingBytes -= Self.cost(of: parcel.group.sizes[parcel.positions])
        parcel.group.record(
            RecipientOutcome(peer, .notSent, failure: failure), for: parcel.place, at: parcel.positions)
    }
}
