import Linux
import Systemd

/// Says when the machine is about to sleep, if logind tells us, and in any case when it has woken.
final class SleepService {
    /// Gets a function to call once the machine may go ahead.
    var onSleep: ((@escaping () -> Void) -> Void)?
    var onWake: (() -> Void)?

    private var detector: SleepDetector
    private var cue: Watch?
    private var logind: Logind?
    private var isSleepAnnounced = false

    init(loop: EventLoop) throws(SystemError) {
        detector = try SleepDetector()
        cue = try Watch(detector.cue, for: .readable, on: loop) { [unowned self] _ in detector.rearm() }
        loop.afterEachEvent = { [unowned self] in if detector.hasSlept() { wake() } }
        logind = Logind(on: loop) { [unowned self] isStarting in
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
