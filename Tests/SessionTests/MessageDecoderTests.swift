import Model
import Testing

@testable import Session

struct MessageDecoderTests {
    /// A receiver keeps every batch until its commit, and counts only the bytes that were read.
    @Test(arguments: [1, 2, 100])
    func aBatchHoldsNoRoomForTheMessagesBehindIt(count: Int) throws {
        var bytes: [UInt8] = []
        for order in 1...2000 {
            makeRecord(UInt64(order), bytes: 0).writeHead(to: &bytes, deadline: order <= count ? 5 : 6)
        }
        var reader = ByteReader(bytes[...])
        let first = try MessageRecord.Prefix(reading: &reader, laneRun: Nonce(1))
        var decoder = MessageDecoder()

        let records = decoder.decode(bytes[...], like: first, laneRun: Nonce(1), maxBodyBytes: 0).records

        #expect(records.count == count)
        #expect(records.capacity <= 4 * count)
    }
}
