import Model
import Testing

@testable import Session

struct PeerClockTests {
    /// The first link's reading came at once. The second link began at 10 s, and its first
    /// reading came at 15 s.
    @Test(arguments: [(reading: 10.1, least: 14.99), (reading: 2, least: 2)] as [(Double, Double)])
    func aLateReadingOnANewLinkLosesNoTimeUnlessThePeerHasSlept(reading: Double, least: Double) {
        var clock = PeerClock()
        clock.heard(0, now: .zero)
        clock.linkChanged(at: .zero + .seconds(10))
        let now = Instant.zero + .seconds(15)
        clock.heard(SessionTime(reading * 1e6), now: now)

        #expect(clock.hasPassed(SessionTime(least * 1e6), now: now))
        #expect(!clock.hasPassed(SessionTime((least + 0.02) * 1e6), now: now))
    }
}
