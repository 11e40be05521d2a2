import Model

/// True time, which leaps from one event to the next. Events of the same instant keep their order.
final class Scheduler {
    private(set) var now = Instant.zero
    private(set) var eventCount = 0
    /// The next is last.
    private var events: [(due: Int64, work: () -> Void)] = []

    func after(_ delay: Duration, _ work: @escaping () -> Void) { at(now + delay, work) }

    func at(_ instant: Instant, _ work: @escaping () -> Void) {
        let due = max(instant.microseconds, now.microseconds)
        var (low, high) = (0, events.count)
        while low < high {
            let middle = (low + high) / 2
            if events[middle].due > due { low = middle + 1 } else { high = middle }
        }
        events.insert((due, work), at: low)
    }

    func runNext() {
        let event = events.removeLast()
        now = Instant(microseconds: event.due)
        eventCount += 1
        event.work()
    }
}
