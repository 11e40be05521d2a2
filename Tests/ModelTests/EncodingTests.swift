import Foundation
import Model
import Testing

struct EncodingTests {
    /// RFC 4648 §10.
    @Test(arguments: [
        ("", "", ""), ("f", "my", "Zg=="), ("fo", "mzxq", "Zm8="), ("foo", "mzxw6", "Zm9v"),
        ("foob", "mzxw6yq", "Zm9vYg=="), ("fooba", "mzxw6ytb", "Zm9vYmE="),
        ("foobar", "mzxw6ytboi", "Zm9vYmFy"),
    ])
    func theRFCsVectorsHold(text: String, base32: String, base64: String) {
        let bytes = Array(text.utf8)
        #expect(Base32.encode(bytes) == base32)
        #expect(Base32.decode(base32.uppercased()) == bytes)
        #expect(Base64.encode(bytes) == base64)
        #expect(Base64.decode(base64) == bytes)
    }

    @Test func randomBytesComeBack() {
        var random = SeededRandom(seed: 1)
        for count in 0..<130 {
            let bytes = (0..<count).map { _ in UInt8(truncatingIfNeeded: random.next()) }
            #expect(Base32.decode(Base32.encode(bytes)) == bytes)
            #expect(Base64.encode(bytes) == Data(bytes).base64EncodedString())
            #expect(Base64.decode(Data(bytes).base64EncodedString(options: .lineLength76Characters)) == bytes)
        }
    }

    @Test(arguments: ["m", "mz", "mzx", "my======", "m1", "mé"])
    func base32HasOneSpelling(text: String) { #expect(Base32.decode(text) == nil) }

    @Test(arguments: ["Z", "Zm9vY", "Zg==Zg==", "Zm 9v", "Zm-_", "Zé"])
    func badBase64IsRefused(text: String) { #expect(Base64.decode(text) == nil) }

    @Test func base64NeedsNoPadding() { #expect(Base64.decode("Zm8") == Array("fo".utf8)) }

    @Test func peerIDsReadInEitherCaseAndSortByBytes() throws {
        let low = try #require(PeerID(bytes: Array(repeating: 0, count: 32)))
        let high = try #require(PeerID(bytes: Array(repeating: 255, count: 32)))
        #expect(PeerID(high.description.uppercased()) == high)
        #expect(PeerID(String(high.description.dropLast())) == nil)
        #expect(PeerID(bytes: [1]) == nil)
        #expect(low < high && low.description > high.description)
    }

    @Test func timestampsAgreeWithFoundation() {
        var random = SeededRandom(seed: 2)
        // Around the leap day of 2000, and around its absence in 2100.
        let edges: [Int64] = [0, 951_782_399, 951_782_400, 951_868_800, 4_107_542_399, 4_107_542_400]
        for seconds in edges + (0..<1000).map({ _ in .random(in: 0..<253_402_300_800, using: &random) }) {
            let time = Timestamp(unixMilliseconds: seconds * 1000 + 7)
            let expected = Date(timeIntervalSince1970: Double(seconds)).formatted(.iso8601)
            #expect(time.description == expected.dropLast() + ".007Z")
            #expect(Timestamp(time.description) == time)
        }
    }

    @Test(arguments: [
        "", "2026-02-29T00:00:00.000Z", "2026-13-01T00:00:00.000Z", "2026-01-01T24:00:00.000Z",
        "2026-01-01T00:00:00Z", "2026-01-01 00:00:00.000Z", "1969-12-31T23:59:59.999Z",
        "0000-00-00T00:00:00.000Z", "65535-65535-65535T65535:65535:65535.65535Z",
    ])
    func impossibleTimesAreRefused(text: String) { #expect(Timestamp(text) == nil) }

    @Test func aWildClockStillPrints() {
        #expect(Timestamp(unixMilliseconds: .min).description == "1970-01-01T00:00:00.000Z")
        #expect(Timestamp(unixMilliseconds: .max).description == "9999-12-31T23:59:59.999Z")
    }
}
