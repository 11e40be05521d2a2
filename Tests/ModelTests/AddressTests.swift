import Model
import Testing

struct AddressTests {
    @Test(arguments: [
        ("kiosk-7.lan", PeerAddress.Target.host("kiosk-7.lan", zone: nil, port: 21421)),
        (" 192.0.2.1:99\r\n", .host("192.0.2.1", zone: nil, port: 99)),
        ("2001:db8::1", .host("2001:db8::1", zone: nil, port: 21421)),
        ("[fe80::1%eth0]:7", .host("fe80::1", zone: "eth0", port: 7)),
        ("peerd:7", .host("peerd", zone: nil, port: 7)),
    ])
    func anAddressGivesItsHostAndPort(text: String, target: PeerAddress.Target) throws {
        #expect(try PeerAddress(text).target == target)
    }

    @Test(arguments: [
        "", ":1", "a:0", "a:65536", "a b", "192.0.2", "[::1]x", "fe80::1%", "host%eth0", "peerd:",
        "[fe80::1%eth0\0x]:7", "fe80::1%\u{1B}c", "fe80::1%eth0]:7", "fe80::1%eth0:7", "[fe80::1%eth0 ]",
    ])
    func anythingElseIsRefused(text: String) {
        #expect(throws: PeerError.self) { try PeerAddress(text) }
    }

    @Test func aTicketReadsBackAndNoSlipInItDoes() throws {
        let id = try #require(PeerID(bytes: Array(0..<32)))
        let ticket = Ticket(
            id: id, port: 21421, addresses: ["192.0.2.1", "fe80::1"].compactMap { IPAddress($0) })
        let text = Array(ticket.description)
        #expect(try Ticket(ticket.description.uppercased()) == ticket)
        for index in text.indices {
            var changed = text
            changed[index] = text[index] == "a" ? "b" : "a"
            #expect(throws: PeerError.self) { try Ticket(String(changed)) }
            #expect(throws: PeerError.self) { try Ticket(String(text[..<index])) }
        }
    }
}
