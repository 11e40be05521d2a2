import Model
import Session
import Testing

struct PathMTUTests {
    var path = PathMTU()

    @Test mutating func oneStallOnlyAsksForATrial() {
        path.stalled(packetBytes: 1500, inTrial: false, now: .zero)
        #expect(path.needsTrial && path.limit == nil)
        path.passedTrial(under: nil)
        #expect(path == PathMTU())
    }

    @Test(
        arguments: [(9000, 1500), (1500, 1400), (1400, 1280), (1280, 576), (576, nil)] as [(Int, Int?)])
    mutating func aFailedTrialLowersTheLimitByOneStep(lost: Int, limit: Int?) {
        path.stalled(packetBytes: lost, inTrial: true, now: .zero)
        #expect(path.limit == limit && path.provenLimit == nil)
        path.passedTrial(under: limit)
        #expect(path.provenLimit == limit)
    }

    @Test mutating func aTrialUnderAnotherLimitProvesNothing() {
        path.stalled(packetBytes: 1500, inTrial: true, now: .zero)
        path.passedTrial(under: 1280)
        #expect(path.needsTrial)
    }

    @Test(arguments: [(1499, 1400), (1500, nil)] as [(Int, Int?)])
    mutating func onlyAPacketOfTheLostSizeLiftsTheLimit(arrived: Int, limit: Int?) {
        path.stalled(packetBytes: 1500, inTrial: true, now: .zero)
        path.arrived(packetBytes: arrived)
        #expect(path.limit == limit)
    }

    @Test(arguments: [(599, 1400), (600, nil)] as [(Int, Int?)])
    mutating func aLateLinkTriesFullSizeAgain(seconds: Int, limit: Int?) {
        path.stalled(packetBytes: 1500, inTrial: true, now: .zero)
        path.passedTrial(under: 1400)
        path.linkBegan(now: .zero + .seconds(seconds))
        #expect(path.limit == limit && path.needsTrial == (limit == nil))
    }
}
