import CSystemd
import Glibc
import Linux
import Model
import Runtime

/// The real loop: sd-event, the system's clocks and randomness, and threads.
package final class SystemdLoop: EventLoop {
    package var afterEachEvent: (() -> Void)?

    let pointer: OpaquePointer
    private var deferred: [() -> Void] = []
    private var spin = Spin()

    package init() throws(SystemError) {
        var pointer: OpaquePointer?
        try systemdCall("create the event loop", sd_event_new(&pointer))
        guard let pointer else { throw SystemError("create the event loop", code: ENOMEM) }
        self.pointer = pointer
        // Makes sd-event open its timer descriptor now, while descriptors cannot have run out.
        try systemdCall("create a timer", sd_event_add_time(pointer, nil, CLOCK_BOOTTIME, .max, 0, nil, nil))
    }

    deinit { sd_event_unref(pointer) }

    package var now: Instant { SystemClock.now }
    package var date: Timestamp { SystemClock.timestamp }
    package var bootID: String { SystemClock.bootID }

    package func randomBits() -> UInt64 { .random(in: 0 ... .max) }

    package func makeAlarm(_ handler: @escaping () -> Void) -> any Alarm {
        SystemdAlarm(on: self, handler: handler)
    }

    package func watch(
        _ descriptor: FileDescriptor, for interest: Readiness, handler: @escaping (Readiness) -> Void
    )
        throws(SystemError) -> any Watch
    {
        try SystemdWatch(descriptor, for: interest, on: self, handler: handler)
    }

    package func makeWorker<State>(state: sending State) throws(SystemError) -> any Worker<State> {
        try ThreadWorker(state: state, on: self)
    }

    /// Returns after `stop`.
    package func run() throws(SystemError) {
        runDeferred()
        while sd_event_get_state(pointer) != SD_EVENT_FINISHED {
            let start = now
            let isSpinning = spin.isOn(now: start)
            let handled = try systemdCall("run the event loop", sd_event_run(pointer, isSpinning ? 0 : .max))
            guard isSpinning, handled == 0 else { continue }
            // The program that is to answer may need this very core.
            sched_yield()
            spin.noteYield(from: start, to: now)
        }
    }

    package func expectEventSoon() { spin.noteCall(now: now) }

    package func stop() { sd_event_exit(pointer, 0) }

    package func afterThisEvent(_ work: @escaping () -> Void) { deferred.append(work) }

    func dispatch(_ handler: () -> Void) -> Int32 {
        handler()
        afterEachEvent?()
        runDeferred()
        return 0
    }

    private func runDeferred() {
        while !deferred.isEmpty {
            let batch = deferred
            deferred = []
            for work in batch { work() }
        }
    }
}

/// libsystemd reports failure as a negated `errno`.
@discardableResult
func systemdCall(_ operation: String, _ result: Int32) throws(SystemError) -> Int32 {
    guard result >= 0 else { throw SystemError(operation, code: -result) }
    return result
}

/// Recovers the object that was given to libsystemd as a callback's user data.
func owner<Owner: AnyObject>(_ userData: UnsafeMutableRawPointer?, as _: Owner.Type) -> Owner? {
    userData.map { Unmanaged<Owner>.fromOpaque($0).takeUnretainedValue() }
}
