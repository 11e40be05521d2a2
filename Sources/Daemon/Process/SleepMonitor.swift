import Linux
import Runtime
import Systemd

/// Says when the machine is about to sleep, if logind tells us, and in any case when it has woken.
final class SleepMonitor {
    /// Gets a function to call once the machine may go ahead.
    var onSleep: ((@escaping () -> Void) -> Void)?
    var onWake: (() -> Void)?

    private var detector: SleepDetector
    private var cue: (any Watch)?
    private var logind: Logind?
    private var isSleepAnnounced = false

    init(loop: SystemdLoop) throws(SystemError) {
        detector = try SleepDetector()
        cue = try loop.watch(detector.cue, for: .readable) { [weak self] _ in self?.detector.rearm() }
        loop.afterEachEvent = { [weak self] in if self?.detector.hasSlept() == true { self?.wake() } }
        logind = Logind(on: loop) { [weak self] isStarting in
            guard let self else { return }
            guard isStarting else {
                // The clocks may have told us already.
                if detector.hasSlept() || isSleepAnnounced { wake() }
                return
            }
            isSleepAnnounced = true
            onSleep? { [weak self] in self?.logind?.releaseSleep() }
        }
    }

    private func wake() {
        isSleepAnnounced = false
        onWake?()
    }
}
