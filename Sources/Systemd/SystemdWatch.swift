import CSystemd
import Glibc
import Linux
import Runtime

final class SystemdWatch: Watch {
    var interest: Readiness {
        didSet { if interest != oldValue { sd_event_source_set_io_events(source, interest.rawValue) } }
    }

    var isPaused = false {
        didSet {
            guard isPaused != oldValue else { return }
            sd_event_source_set_enabled(source, Int32(isPaused ? SD_EVENT_OFF : SD_EVENT_ON))
        }
    }

    private let loop: SystemdLoop
    /// Held so that it cannot close while epoll still has it.
    private let descriptor: FileDescriptor
    private let handler: (Readiness) -> Void
    private var source: OpaquePointer?

    init(
        _ descriptor: FileDescriptor, for interest: Readiness, on loop: SystemdLoop,
        handler: @escaping (Readiness) -> Void
    ) throws(SystemError) {
        self.loop = loop
        self.descriptor = descriptor
        self.interest = interest
        self.handler = handler
        let callback: sd_event_io_handler_t = { _, _, events, userData in
            guard let watch = owner(userData, as: SystemdWatch.self) else { return 0 }
            return withExtendedLifetime(watch) {
                watch.loop.dispatch { watch.handler(Readiness(rawValue: events)) }
            }
        }
        try systemdCall(
            "watch a descriptor",
            sd_event_add_io(
                loop.pointer, &source, descriptor.raw, interest.rawValue, callback,
                Unmanaged.passUnretained(self).toOpaque()))
    }

    deinit { sd_event_source_disable_unref(source) }
}
