import Model
import Session
import Testing

struct PacingTests {
    let endpoints: [Endpoint]
    var plan = DialPlan<Endpoint>()
    var now = Instant.zero + .seconds(1000)

    init() throws {
        let address = try #require(IPAddress("192.0.2.1"))
        endpoints = (1...3).map { Endpoint(address: address, port: $0) }
        plan.setEndpoints(endpoints + endpoints)
    }

    /// Waits for the plan's deadline, and dials.
    mutating func dial(_ urgency: DialUrgency = .urgent) throws -> (endpoint: Endpoint, wait: Duration) {
        let due = max(now, try #require(plan.deadline(urgency)))
        if due > now { #expect(plan.start(urgency, now: now) == nil) }
        defer { now = due }
        let endpoint = plan.start(urgency, now: due)
        return (try #require(endpoint), due - now)
    }

    @Test mutating func aFullPeerIsLeftAloneLongerEachTimeUnlessSomethingWaitsForIt() {
        for minutes in [1, 2, 4, 8, 16, 16] {
            plan.unwanted(now: now, jitter: 0.5)
            #expect(plan.deadline(.background) == now + .seconds(90 * minutes))
            #expect(plan.deadline(.standing) == .zero)
        }
        plan.reset()
        #expect(plan.deadline(.background) == .zero)
    }

    @Test mutating func addressesAreRacedBestFirstWithAStagger() throws {
        let dials = [try dial(), try dial(), try dial()]
        #expect(dials.map(\.endpoint) == endpoints)
        #expect(dials.map(\.wait) == [.zero, .milliseconds(100), .milliseconds(100)])
        #expect(plan.deadline(.urgent) == nil)
    }

    @Test mutating func anAddressThatAnswersIsGivenLonger() throws {
        _ = try dial()
        plan.answered(now: now, .urgent)
        #expect(try dial().wait == .seconds(1))
    }

    @Test mutating func aFailureMovesOnAtOnce() throws {
        for endpoint in endpoints {
            #expect(!plan.isExhausted)
            #expect(try dial() == (endpoint, .zero))
            plan.finished(endpoint, .failed, now: now)
        }
        #expect(plan.isExhausted)
    }

    @Test(arguments: [(true, Duration.seconds(1)), (false, .seconds(30))])
    mutating func retriesBackOffToALimitUntilSomethingChanges(isUrgent: Bool, longest: Duration) throws {
        var waits: [Duration] = []
        for _ in 0..<80 {
            plan.setEndpoints([endpoints[0]])
            waits.append(try dial(isUrgent ? .urgent : .background).wait)
            plan.finished(endpoints[0], .failed, now: now)
        }
        #expect(waits == waits.sorted() && waits.last == longest)
        plan.reset()
        #expect(try dial(.background).wait <= .milliseconds(100))
    }

    @Test mutating func aWrongKeyBarsOnlyThatAddress() throws {
        plan.finished(try dial().endpoint, .wrongKey, now: now)
        #expect(try dial() == (endpoints[1], .zero))
        plan.setEndpoints([endpoints[0]])
        #expect(try dial() == (endpoints[0], .seconds(5)))
    }

    @Test mutating func aPauseHoldsEveryAddress() throws {
        plan.pause(until: now + .seconds(5))
        #expect(try dial().wait == .seconds(5))
    }

    @Test func aBucketAllowsABurstAndThenItsRate() {
        var bucket = TokenBucket(perSecond: 100, burst: .seconds(2))
        bucket.spend(200, now: now)
        #expect(bucket.readyAt == now)
        bucket.spend(50, now: now)
        #expect(bucket.readyAt == now + .milliseconds(500))
    }
}
