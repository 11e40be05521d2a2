import Glibc
import Linux
import Model
import Runtime

/// The one clock, and the one source of chance, of a simulated world. Time passes only between events.
final class Scheduler {
    private struct Entry {
        let time: Instant
        let serial: Int
        let work: () -> Void

        func precedes(_ other: Entry) -> Bool { (time, serial) < (other.time, other.serial) }
    }

    /// More events than this with no time passing are taken for a busy loop.
    private static let maxEventsAtOnce = 200_000

    private(set) var now = Instant(microseconds: 1_000_000)
    var random: SeededRandom
    /// Something may have made a descriptor ready.
    var needsPoll = false

    /// A binary heap, with the earliest first.
    private var entries: [Entry] = []
    private var lastSerial = 0
    private var watches: [() -> VirtualWatch?] = []
    private var eventsAtOnce = 0

    init(seed: UInt64) { random = SeededRandom(seed: seed) }

    func after(_ delay: Duration, _ work: @escaping () -> Void) { at(now + delay, work) }

    func at(_ time: Instant, _ work: @escaping () -> Void) {
        lastSerial += 1
        entries.append(Entry(time: max(time, now), serial: lastSerial, work: work))
        var index = entries.count - 1
        while index > 0, entries[index].precedes(entries[(index - 1) / 2]) {
            entries.swapAt(index, (index - 1) / 2)
            index = (index - 1) / 2
        }
    }

    func add(_ watch: VirtualWatch) { watches.append { [weak watch] in watch } }

    /// Runs until `isDone`, or for `duration` at most. Returns whether it is done.
    @discardableResult
    func run(for duration: Duration, until isDone: () -> Bool = { false }) -> Bool {
        let end = now + duration
        needsPoll = true
        while !isDone() {
            eventsAtOnce += 1
            if eventsAtOnce > Self.maxEventsAtOnce { Verdict.fail("a daemon spins, and no time passes") }
            if needsPoll {
                pollDescriptors()
                continue
            }
            guard let time = entries.first?.time, time <= end else {
                now = end
                return false
            }
            if time > now { eventsAtOnce = 0 }
            now = time
            removeFirst().work()
        }
        return true
    }

    /// Clients talk to daemons over real socket pairs, which never wait for anything but each other.
    private func pollDescriptors() {
        needsPoll = false
        watches.removeAll { $0()?.loop.isAlive != true }
        let active = watches.filter { $0()?.isActive == true }
        var requests = active.compactMap { $0()?.request }
        guard poll(&requests, nfds_t(requests.count), 0) > 0 else { return }
        for (watch, request) in zip(active, requests) where request.revents != 0 {
            watch()?.report(Readiness(rawValue: UInt32(request.revents)))
        }
    }

    private func removeFirst() -> Entry {
        entries.swapAt(0, entries.count - 1)
        let first = entries.removeLast()
        var index = 0
        while true {
            var earliest = index
            for child in 2 * index + 1...2 * index + 2
            where child < entries.count && entries[child].precedes(entries[earliest]) {
                earliest = child
            }
            guard earliest != index else { return first }
            entries.swapAt(index, earliest)
            index = earliest
        }
    }
}

/// Chance.
extension Scheduler {
    func chance(_ probability: Double) -> Bool { Double.random(in: 0..<1, using: &random) < probability }
    func number(_ range: ClosedRange<Int>) -> Int { .random(in: range, using: &random) }
    func pick<Item>(_ items: [Item]) -> Item { items[number(0...items.count - 1)] }

    /// Short times are as likely as long ones, tenfold for tenfold.
    func seconds(_ range: ClosedRange<Double>) -> Duration {
        .microseconds(
            Int64(1e6 * exp(.random(in: log(range.lowerBound)...log(range.upperBound), using: &random))))
    }
}
