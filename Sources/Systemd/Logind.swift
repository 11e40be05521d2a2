import CSystemd
import Glibc
import Linux

/// Hears from logind before the machine sleeps and after it wakes, and can hold the sleep back briefly.
package final class Logind {
    private static let name = "org.freedesktop.login1"
    private static let path = "/org/freedesktop/login1"
    private static let interface = "org.freedesktop.login1.Manager"

    private let loop: EventLoop
    private let onSleep: (_ isStarting: Bool) -> Void
    private var bus: OpaquePointer?
    private var inhibitor: FileDescriptor?
    private var wantsInhibitor = true
    private lazy var reconnection: Timer = Timer(on: loop) { [unowned self] in
        if !connect() { reconnection.fire(after: .seconds(60)) }
    }

    /// Does nothing on a machine with no system bus.
    package init(on loop: EventLoop, onSleep: @escaping (_ isStarting: Bool) -> Void) {
        (self.loop, self.onSleep) = (loop, onSleep)
        _ = connect()
    }

    deinit { sd_bus_close_unref(bus) }

    /// Lets the sleep go ahead.
    package func releaseSleep() { if !wantsInhibitor { inhibitor = nil } }

    private var userData: UnsafeMutableRawPointer { Unmanaged.passUnretained(self).toOpaque() }

    private func connect() -> Bool {
        bus = sd_bus_close_unref(bus)
        guard sd_bus_open_system(&bus) >= 0, sd_bus_attach_event(bus, loop.pointer, 0) >= 0 else {
            return false
        }
        let local = "org.freedesktop.DBus.Local"
        sd_bus_match_signal_async(
            bus, nil, local, nil, local, "Disconnected",
            { _, userData, _ in
                owner(userData, as: Logind.self)?.reconnection.fire(after: .seconds(2))
                return 0
            }, nil, userData)
        sd_bus_match_signal_async(
            bus, nil, Self.name, Self.path, Self.interface, "PrepareForSleep",
            { message, userData, _ in
                var isStarting: Int32 = 0
                // Anyone on the bus may address a signal to us; only logind's broadcast passes the bus's own match.
                guard let logind = owner(userData, as: Logind.self),
                    sd_bus_message_get_destination(message) == nil,
                    sd_bus_message_read_basic(message, CChar(UInt8(ascii: "b")), &isStarting) > 0
                else { return 0 }
                return logind.loop.dispatch { logind.prepare(isStarting: isStarting != 0) }
            }, nil, userData)
        inhibit()
        return true
    }

    private func prepare(isStarting: Bool) {
        wantsInhibitor = !isStarting
        if !isStarting { inhibit() }
        onSleep(isStarting)
    }

    private func inhibit() {
        var call: OpaquePointer?
        defer { sd_bus_message_unref(call) }
        guard sd_bus_message_new_method_call(bus, &call, Self.name, Self.path, Self.interface, "Inhibit") >= 0
        else { return }
        for argument in ["sleep", "peerd", "Saying goodbye to its peers", "delay"] {
            _ = argument.withCString { sd_bus_message_append_basic(call, CChar(UInt8(ascii: "s")), $0) }
        }
        sd_bus_call_async(
            bus, nil, call,
            { reply, userData, _ in
                var borrowed: Int32 = -1
                guard let logind = owner(userData, as: Logind.self), logind.wantsInhibitor,
                    sd_bus_message_is_method_error(reply, nil) == 0,
                    sd_bus_message_read_basic(reply, CChar(UInt8(ascii: "h")), &borrowed) > 0,
                    case let copy = fcntl(borrowed, F_DUPFD_CLOEXEC, 3), copy >= 0
                else { return 0 }
                logind.inhibitor = FileDescriptor(owning: copy)
                return 0
            }, userData, 0)
    }
}
