import CSystemd
import Glibc
import Linux

/// Turns a signal into an event, for as long as it is kept.
package final class SignalHandler {
    package enum Signal {
        case terminate, interrupt, hangUp

        fileprivate var number: Int32 {
            switch self {
            case .terminate: SIGTERM
            case .interrupt: SIGINT
            case .hangUp: SIGHUP
            }
        }
    }

    private let loop: SystemdLoop
    private let handler: () -> Void
    private var source: OpaquePointer?

    package init(_ signal: Signal, on loop: SystemdLoop, handler: @escaping () -> Void) throws(SystemError) {
        self.loop = loop
        self.handler = handler
        Self.hold([signal])
        let callback: sd_event_signal_handler_t = { _, _, userData in
            owner(userData, as: SignalHandler.self).map { $0.loop.dispatch($0.handler) } ?? 0
        }
        try systemdCall(
            "handle a signal",
            sd_event_add_signal(
                loop.pointer, &source, signal.number, callback, Unmanaged.passUnretained(self).toOpaque()))
    }

    /// Keeps these signals waiting until they have handlers.
    package static func hold(_ signals: [Signal]) {
        var blocked = sigset_t()
        for signal in signals { sigaddset(&blocked, signal.number) }
        pthread_sigmask(SIG_BLOCK, &blocked, nil)
    }

    deinit { sd_event_source_disable_unref(source) }
}
