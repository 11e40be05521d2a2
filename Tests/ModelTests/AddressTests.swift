import Glibc
import Model
import Testing

struct AddressTests {
    static func parsedByLibc(_ text: String) -> IPAddress? {
        var bytes = [UInt8](repeating: 0, count: 16)
        if inet_pton(AF_INET, text, &bytes) == 1 { return IPAddress(bytes: Array(bytes.prefix(4))) }
        return inet_pton(AF_INET6, text, &bytes) == 1 ? IPAddress(bytes: bytes) : nil
    }

    @Test(arguments: [
        "", "192.0.2.1", "192.0.2", "192.0.2.256", "192.0.02.1", "+1.2.3.4", "1.2.3.4.", "::", ":::", "::1",
        "1::", ":1", "1::2::3", "FE80::1", "fe80::1%eth0", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::",
        "1:2:3:4::5:6:7:8", "12345::", "::ffff:192.0.2.1", "1:2:3:4:5:6:1.2.3.4", "1.2.3.4::", "::+1", "::１",
    ])
    func parsingAgreesWithLibc(text: String) { #expect(IPAddress(text) == Self.parsedByLibc(text)) }

    @Test func parsingOfRandomTextAgreesWithLibc() {
        var random = SeededRandom(seed: 3)
        let pieces = [":", ":", "::", "0", "1:", "a:b:", "ffff", "1.2.3.4", ".", "c:d:e:f"]
        var valid = 0
        for _ in 0..<3000 {
            let text = (0...random.next() % 6).compactMap { _ in pieces.randomElement(using: &random) }
                .joined()
            #expect(IPAddress(text) == Self.parsedByLibc(text), "\(text)")
            valid += IPAddress(text) == nil ? 0 : 1
        }
        #expect(valid > 100)
    }

    @Test func everyPatternOfZerosPrintsAsLibcPrintsIt() throws {
        for pattern in 0..<256 {
            var bytes = [UInt8](repeating: 0, count: 16)
            for group in 0..<8 where pattern & (1 << group) != 0 { bytes[2 * group + group % 2] = 0x0A }
            var buffer = [UInt8](repeating: 0, count: 46)
            inet_ntop(AF_INET6, bytes, &buffer, 46)
            let expected = String(decoding: buffer.prefix { $0 != 0 }, as: UTF8.self)
            let address = try #require(IPAddress(bytes: bytes))
            #expect(IPAddress(expected) == address)
            // libc still writes the IPv4-compatible form, which RFC 4291 §2.5.5.1 deprecates.
            if !expected.contains(".") { #expect(address.description == expected) }
        }
    }

    @Test(arguments: [
        ("10.0.0.1", "10.0.0.127", 25, true), ("10.0.0.1", "10.0.0.128", 25, false),
        ("10.0.0.1", "200.0.0.1", 0, true), ("10.0.0.1", "10.0.0.0", 32, false),
        ("fd00::1", "fd00::ffff:1", 64, true), ("0.0.0.0", "::", 0, false),
    ])
    func prefixesAreComparedByTheBit(a: String, b: String, bits: Int, isShared: Bool) throws {
        let (a, b) = (try #require(IPAddress(a)), try #require(IPAddress(b)))
        #expect(a.sharesPrefix(with: b, bits: bits) == isShared)
    }

    @Test(arguments: [("fe80::1", 3), ("febf::1", 3), ("169.254.0.1", 3), ("fec0::1", 0), ("10.0.0.1", 0)])
    func onlyLinkLocalEndpointsKeepTheirScope(text: String, scope: Int) throws {
        #expect(Endpoint(address: try #require(IPAddress(text)), port: 1, scope: 3).scope == scope)
    }
}
