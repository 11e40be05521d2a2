import Model
import Session
import Testing

struct PacingCapTests {
    /// Runs a sender that uses all that the link and the cap allow, and returns the cap after
    /// each quarter second.
    private func caps(capacities: [Int], burstBytes: Int = 0) -> [Int?] {
        var pacing = PacingCap()
        var delivered: Int64 = 0
        var cap: Int?
        return capacities.enumerated().map { step, capacity in
            delivered += Int64(min(capacity, cap ?? .max) / 4)
            cap = pacing.update(
                deliveredBytes: delivered, isBacklogged: true, burstBytes: burstBytes,
                now: .zero + .milliseconds(250 * step))
            return cap
        }
    }

    @Test func itStaysJustUnderASteadyLinkMostOfTheTime() {
        let caps = caps(capacities: Array(repeating: 1_000_000, count: 240)).compactMap { $0 }
        #expect(Set(caps) == [880_000] && caps.count > 190)
    }

    @Test(arguments: [0, 100_000, 10_000_000])
    func itFollowsALinkThatChanges(from first: Int) {
        let caps = caps(
            capacities: Array(repeating: first, count: 40) + Array(repeating: 1_000_000, count: 40))
        #expect(caps.suffix(12).compactMap { $0 }.allSatisfy { $0 == 880_000 })
        #expect(caps.suffix(12).contains(880_000))
    }

    @Test(arguments: [(0, 5280), (1024, 5280), (8192, 32_768), (65_536, 262_144)])
    func aStallLeavesNoCapUnderWhichABurstTakesLong(burstBytes: Int, cap: Int) {
        let trickle = [0, 0, 6000, 0, 0, 6000, 0, 0]
        #expect(Set(caps(capacities: trickle, burstBytes: burstBytes).compactMap { $0 }) == [cap])
    }

    @Test func aSenderThatHasLittleToSendIsNotCapped() {
        var pacing = PacingCap()
        for step in 0..<40 {
            let now = Instant.zero + .milliseconds(250 * step)
            #expect(
                pacing.update(
                    deliveredBytes: Int64(step * 1000), isBacklogged: step % 4 != 0, burstBytes: 0, now: now)
                    == nil)
        }
    }
}
