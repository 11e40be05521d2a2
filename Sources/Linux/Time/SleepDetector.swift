import CLinux
import Glibc
import Model

/// Notices that the machine has slept: CLOCK_BOOTTIME counts that time and CLOCK_MONOTONIC does not.
package struct SleepDetector {
    private static let shortestSleep = Duration.seconds(2)

    /// Turns readable on waking, which the kernel reports as a step of the wall clock. Then call `rearm`.
    package let cue: FileDescriptor
    private var slept = SystemClock.timeAsleep

    package init() throws(SystemError) {
        let flags = Int32(TFD_NONBLOCK | TFD_CLOEXEC)
        cue = FileDescriptor(
            owning: try systemCall("create a timer") { timerfd_create(CLOCK_REALTIME, flags) })
        rearm()
    }

    package func rearm() {
        _ = try? cue.read(upTo: 8)
        var never = itimerspec(it_interval: timespec(), it_value: timespec(tv_sec: .max, tv_nsec: 0))
        timerfd_settime(cue.raw, Int32(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET), &never, nil)
    }

    /// Since the last call that said so.
    package mutating func hasSlept() -> Bool {
        let total = SystemClock.timeAsleep
        guard total - slept >= Self.shortestSleep else { return false }
        slept = total
        return true
    }
}
