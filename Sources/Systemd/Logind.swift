import Linux

/// Hears from logind before the machine sleeps and after it wakes, and can hold the sleep back briefly.
package final class Logind {
    private static let manager = Bus.Interface(
        "org.freedesktop.login1.Manager", of: "org.freedesktop.login1", activates: true)

    private let loop: EventLoop
    private let onSleep: (_ isStarting: Bool) -> Void
    private var bus: Bus?
    private var subscription: Bus.Slot?
    private var request: Bus.Slot?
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

    /// Lets the sleep go ahead.
    package func releaseSleep() { if !wantsInhibitor { inhibitor = nil } }

    private func connect() -> Bool {
        bus = try? Bus(on: loop) { [unowned self] in reconnection.fire(after: .seconds(2)) }
        subscription = bus?.subscribe(to: "PrepareForSleep", of: Self.manager) { [unowned self] _, values in
            if let isStarting = values.first?.bool { prepare(isStarting: isStarting) }
        }
        inhibit()
        return bus != nil
    }

    private func prepare(isStarting: Bool) {
        wantsInhibitor = !isStarting
        if !isStarting { inhibit() }
        onSleep(isStarting)
    }

    private func inhibit() {
        let arguments = ["sleep", "peerd", "Saying goodbye to its peers", "delay"].map(BusValue.string)
        request = bus?.call("Inhibit", of: Self.manager, at: "/org/freedesktop/login1", arguments) {
            [unowned self] reply in
            if wantsInhibitor, case .descriptor(let held)? = try? reply.get().first { inhibitor = held }
        }
    }
}
