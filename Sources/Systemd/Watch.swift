import CSystemd
import Glibc
import Linux

/// Calls its handler while a descriptor is ready, for as long as it is kept.
package final class Watch {
    package struct Events: OptionSet, Sendable {
        package static let readable = Events(rawValue: EPOLLIN.rawValue)
        package static let writable = Events(rawValue: EPOLLOUT.rawValue)
        /// Reported whether asked for or not.
        package static let broken = Events(rawValue: EPOLLHUP.rawValue | EPOLLERR.rawValue)

        package let rawValue: UInt32

        package init(rawValue: UInt32) { self.rawValue = rawValue }
    }

    package var interest: Events {
        didSet { if interest != oldValue { sd_event_source_set_io_events(source, interest.rawValue) } }
    }

    /// Silences even `broken`.
    package var isPaused = false {
        didSet {
            guard isPaused != oldValue else { return }
            sd_event_source_set_enabled(source, Int32(isPaused ? SD_EVENT_OFF : SD_EVENT_ON))
        }
    }

    private let loop: EventLoop
    /// Held so that it cannot close while epoll still has it.
    private let descriptor: FileDescriptor
    private let handler: (Events) -> Void
    private var source: OpaquePointer?

    package init(
        _ descriptor: FileDescriptor, for interest: Events, on loop: EventLoop,
        handler: @escaping (Events) -> Void
    ) throws(SystemError) {
        (self.loop, self.descriptor, self.interest, self.handler) = (loop, descriptor, interest, handler)
        let callback: sd_event_io_handler_t = { _, _, events, userData in
            guard let watch = owner(userData, as: Watch.self) else { return 0 }
            return withExtendedLifetime(watch) {
                watch.loop.dispatch { watch.handler(Events(rawValue: events)) }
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
