import Linux
import Runtime

/// Hears from logind before the machine sleeps and after it wakes, and can hold the sleep back briefly.
package final class Logind {
    private static let manager = Bus.Interface(
        "org.freedesktop.login1.Manager", of: "org.freedesktop.login1", activates: true)

    private let loop: SystemdLoop
    private let onSleep: (_ isStarting: Bool) -> Void
    private var bus: Bus?
    private var subscription: Bus.Slot?
    private var request: Bus.Slot?
    private var inhibitor: FileDescriptor?
    private var wantsInhibitor = true
    private lazy var reconnection: Timer = Timer(on: loop) { [weak self] in
        guard let self else { return }
        if !connect() { reconnection.fire(after: .seconds(60)) }
    }

    /// Does nothing on a machine with no system bus.
    package init(on loop: SystemdLoop, onSleep: @escaping (_ isStarting: Bool) -> Void) {
        self.loop = loop
        self.onSleep = onSleep
        _ = connect()
    }

    /// Lets the sleep go ahead.
    package func releaseSleep() { if !wantsInhibitor { inhibitor = nil } }

    private func connect() -> Bool {
        bus = try? Bus(on: loop) { [weak self] in self?.reconnection.fire(after: .seconds(2)) }
        subscription = bus?.subscribe(to: "PrepareForSleep", of: Self.manager) { [weak self] _, values in
            guard let self else { return }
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
            [weak self] reply in
            guard let self else { return }
            if wantsInhibitor, case .descriptor(let held)? = try? reply.get().first { inhibitor = held }
        }
    }
}
