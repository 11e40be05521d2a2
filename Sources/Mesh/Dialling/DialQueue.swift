import Model
import Runtime

/// Says when each dial that nobody is waiting for may start.
///
/// Few run at once, since anyone can advertise a thousand peers. And when many daemons meet, each leaves
/// half of the pairs to the other side for a while, or every pair would shake hands twice.
final class DialQueue {
    /// Counts as a dial under way for as long as it is kept.
    final class Slot {
        private let queue: DialQueue
        private let number: Int

        fileprivate init(_ queue: DialQueue) {
            self.queue = queue
            number = queue.nextNumber()
            queue.running[number] = queue.loop.now + DialQueue.promptAnswer
        }

        func connected() {
            queue.running.updateValue(nil, forKey: number)
            queue.lastProgress = queue.loop.now
        }

        deinit {
            queue.running.removeValue(forKey: number)
            queue.lastProgress = queue.loop.now
            queue.serving.schedule()
        }
    }

    private struct Entry { weak var dialer: Dialer? }

    private static let maxRunning = 32
    /// Of those, the ones that take work on both sides. More would only wait in line until they timed out.
    private static let maxHandshakes = 8
    /// A dial that TCP has not answered in this time is probably to nobody, and no longer counts as work.
    private static let promptAnswer = Duration.milliseconds(100)
    /// Nor do the answered ones once no dial has moved for this long: the kernel answers for a frozen daemon.
    private static let stall = Duration.seconds(2)
    /// This holds however busy it stays, since a firewall may keep the other side from ever dialling.
    private static let longestYield = Duration.seconds(15)

    /// How many more sessions `MaxSessions` allows. Relayed ones are not counted, since
    /// they give way to others.
    var room = Int.max { didSet { if room > oldValue { serving.schedule() } } }
    /// There are `MaxSessions` sessions or more, of all kinds.
    var isFullForRelays = false
    var isFull: Bool { room <= 0 }

    private let loop: any EventLoop
    /// When each slot stops counting as a handshake. That is nil once it has connected.
    private var running: [Int: Instant?] = [:]
    private var lastProgress = Instant.zero
    private var waiting: [Int: Entry] = [:]
    private var yielding: [Int: Entry] = [:]
    private var yieldingSince = Instant.zero
    private var lastMeeting: Instant?
    private var lastNumber = 0
    private lazy var serving = CoalescedTask(loop: loop) { [weak self] in self?.serve() }
    private lazy var recount = Timer(on: loop) { [weak self] in self?.serve() }
    private lazy var timer = Timer(on: loop) { [weak self] in self?.endYields() }

    init(loop: any EventLoop) { self.loop = loop }

    func nextNumber() -> Int {
        lastNumber += 1
        return lastNumber
    }

    /// A peer has become worth dialling. One that turns up alone is dialled at once, whoever's turn it is.
    func enter(_ dialer: Dialer, isOurTurn: Bool) {
        let isCrowded = loop.now < calmAt
        noteMeeting()
        guard isCrowded, !isOurTurn else { return }
        if yielding.isEmpty { yieldingSince = loop.now }
        yielding[dialer.number] = Entry(dialer: dialer)
        timer.fire(noLaterThan: calmAt)
    }

    func leave(_ dialer: Dialer) {
        waiting[dialer.number] = nil
        yielding[dialer.number] = nil
    }

    func noteMeeting() { lastMeeting = loop.now }

    /// If this gives nil, the dialler is woken when it may ask again.
    func slot(for dialer: Dialer) -> Slot? {
        guard yielding[dialer.number] == nil else { return nil }
        if findFreeSlot() { return Slot(self) }
        waiting[dialer.number] = Entry(dialer: dialer)
        return nil
    }

    /// If time alone will free a slot, this arranges to look again.
    private func findFreeSlot() -> Bool {
        guard running.count < min(Self.maxRunning, room) else { return false }
        let now = loop.now
        let handshakes = running.values.map { $0 ?? lastProgress + Self.stall }.filter { now < $0 }
        if handshakes.count < Self.maxHandshakes { return true }
        recount.fire(noLaterThan: handshakes.min())
        return false
    }

    /// The more peers have yet to dial us, the busier they are likely to be.
    private var calmAt: Instant {
        lastMeeting.map { $0 + .milliseconds(min(200 + 50 * yielding.count, 2000)) } ?? .zero
    }

    private func endYields() {
        let end = min(calmAt, yieldingSince + Self.longestYield)
        guard loop.now >= end else { return timer.fire(at: yielding.isEmpty ? nil : end) }
        waiting.merge(yielding) { first, _ in first }
        yielding = [:]
        serve()
    }

    /// Picks at random, so that daemons do not all pick the same peers, and dead ones cannot starve the rest.
    private func serve() {
        while !waiting.isEmpty, findFreeSlot(), let (number, entry) = loop.randomElement(of: waiting) {
            waiting[number] = nil
            entry.dialer?.advance()
        }
    }
}
