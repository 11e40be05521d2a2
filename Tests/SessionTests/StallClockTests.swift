import Model
import Testing

@testable import Session

struct StallClockTests {
    private func at(_ seconds: Int) -> Instant { .zero + .seconds(seconds) }

    @Test func reconnectingWithoutProgressDoesNotRestartIt() {
        var clock = StallClock()
        for second in stride(from: 10, to: 200, by: 10) {
            clock.setBack(at: at(second))
            clock.working(at: at(second + 1))
        }
        #expect(clock.since == at(10))
        #expect(clock.isStalled)
    }

    @Test func progressRestartsItAtTheNextSetback() {
        var clock = StallClock()
        clock.setBack(at: at(10))
        clock.setBack(at: at(20))
        clock.progressed()
        #expect(!clock.isStalled)
        clock.setBack(at: at(30))
        #expect(clock.since == at(30))
        #expect(!clock.isStalled)
    }

    @Test(arguments: [(59, 0), (60, 60)])
    func aLinkThatLastedAMinuteWasSound(lasted: Int, since: Int) {
        var clock = StallClock()
        clock.setBack(at: at(0))
        clock.working(at: at(0))
        clock.setBack(at: at(lasted))
        #expect(clock.since == at(since))
    }
}
