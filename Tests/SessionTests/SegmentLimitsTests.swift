import Session
import Testing

struct SegmentLimitsTests {
    @Test func aStuckPacketKeepsTheLimitThatItWasSentUnder() {
        var limits = SegmentLimits()
        limits.noteWrite(at: 0, limit: nil)
        limits.noteWrite(at: 3000, limit: 1348)
        limits.noteWrite(at: 4000, limit: 1348)
        limits.noteWrite(at: 5000, limit: 1228)
        #expect([0, 2999, 3000, 4999, 5000].map { limits.limit(at: $0) } == [nil, nil, 1348, 1348, 1228])
    }
}
