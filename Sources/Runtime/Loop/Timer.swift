import Model

/// Calls its handler once at each deadline that it is given, for as long as it is kept.
package final class Timer {
    package private(set) var deadline: Instant?

    private let loop: any EventLoop
    private let handler: () -> Void
    private var alarm: (any Alarm)?

    package init(on loop: any EventLoop, handler: @escaping () -> Void) {
        self.loop = loop
        self.handler = handler
    }

    /// Nil cancels.
    package func fire(at deadline: Instant?) {
        guard deadline != self.deadline else { return }
        self.deadline = deadline
        if alarm == nil { alarm = loop.makeAlarm { [weak self] in self?.expire() } }
        alarm?.set(deadline)
    }

    package func fire(after delay: Duration) { fire(at: loop.now + delay) }

    /// Only ever brings the deadline forward. That suits a deadline which recedes with every packet: the
    /// handler wakes early, finds nothing due, and asks again.
    package func fire(noLaterThan deadline: Instant?) { fire(at: .earliest(deadline, self.deadline)) }

    private func expire() {
        deadline = nil
        handler()
    }
}
