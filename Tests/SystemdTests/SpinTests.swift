import Model
import Testing

@testable import Systemd

struct SpinTests {
    let start = Instant.zero + .seconds(10)

    @Test(arguments: [(Duration.microseconds(300), true), (.milliseconds(2), false)])
    func itPollsOnlyForAMomentAfterCallsThatFollowClosely(gap: Duration, polls: Bool) {
        var spin = Spin()
        spin.noteCall(now: start)
        #expect(!spin.isOn(now: start))
        spin.noteCall(now: start + gap)
        #expect(spin.isOn(now: start + gap + .microseconds(100)) == polls)
        #expect(!spin.isOn(now: start + gap + .microseconds(200)))
    }

    @Test(arguments: [(Duration.milliseconds(50), false), (.milliseconds(150), true)])
    func itPausesOnceABusyProgramHasTakenTheCore(later: Duration, polls: Bool) {
        var spin = Spin()
        spin.noteYield(from: start, to: start + .milliseconds(3))
        spin.noteCall(now: start + later)
        spin.noteCall(now: start + later)
        #expect(spin.isOn(now: start + later) == polls)
    }
}
