import CSystemd
import Glibc
import Model

/// Calls its handler once at each deadline that it is given, for as long as it is kept.
package final class Timer {
    private static let accuracyMicroseconds: UInt64 = 1000

    package private(set) var deadline: Instant?

    private let loop: EventLoop
    private let handler: () -> Void
    private var source: OpaquePointer?

    package init(on loop: EventLoop, handler: @escaping () -> Void) {
        (self.loop, self.handler) = (loop, handler)
    }

    deinit { sd_event_source_disable_unref(source) }

    /// Nil cancels.
    package func fire(at deadline: Instant?) {
        guard deadline != self.deadline else { return }
        self.deadline = deadline
        guard let deadline else {
            sd_event_source_set_enabled(source, Int32(SD_EVENT_OFF))
            return
        }
        let time = UInt64(clamping: deadline.microseconds)
        if source == nil { makeSource(time: time) }
        sd_event_source_set_time(source, time)
        sd_event_source_set_enabled(source, Int32(SD_EVENT_ONESHOT))
    }

    package func fire(after delay: Duration) { fire(at: loop.now + delay) }

    /// Only ever brings the deadline forward, which suits one that recedes with every packet:
    /// the handler wakes early, finds nothing due, and asks again.
    package func fire(noLaterThan deadline: Instant?) { fire(at: .earliest(deadline, self.deadline)) }

    private func makeSource(time: UInt64) {
        let callback: sd_event_time_handler_t = { _, _, userData in
            guard let timer = owner(userData, as: Timer.self) else { return 0 }
            timer.deadline = nil
            return withExtendedLifetime(timer) { timer.loop.dispatch(timer.handler) }
        }
        let result = sd_event_add_time(
            loop.pointer, &source, CLOCK_BOOTTIME, time, Self.accuracyMicroseconds, callback,
            Unmanaged.passUnretained(self).toOpaque())
        // The loop opened its timer descriptor when it was made, so only memory can be lacking.
        precondition(result >= 0, "out of memory")
    }
}
