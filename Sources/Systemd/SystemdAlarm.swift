import CSystemd
import Glibc
import Model
import Runtime

final class SystemdAlarm: Alarm {
    private static let accuracyMicroseconds: UInt64 = 1000

    private let loop: SystemdLoop
    private let handler: () -> Void
    private var source: OpaquePointer?

    init(on loop: SystemdLoop, handler: @escaping () -> Void) {
        self.loop = loop
        self.handler = handler
        let callback: sd_event_time_handler_t = { _, _, userData in
            guard let alarm = owner(userData, as: SystemdAlarm.self) else { return 0 }
            return withExtendedLifetime(alarm) { alarm.loop.dispatch(alarm.handler) }
        }
        let result = sd_event_add_time(
            loop.pointer, &source, CLOCK_BOOTTIME, .max, Self.accuracyMicroseconds, callback,
            Unmanaged.passUnretained(self).toOpaque())
        // The loop opened its timer descriptor when it was made, so only memory can be lacking.
        precondition(result >= 0, "out of memory")
    }

    deinit { sd_event_source_disable_unref(source) }

    func set(_ deadline: Instant?) {
        if let deadline { sd_event_source_set_time(source, UInt64(clamping: deadline.microseconds)) }
        sd_event_source_set_enabled(source, Int32(deadline == nil ? SD_EVENT_OFF : SD_EVENT_ONESHOT))
    }
}
