import Glibc
import Model

/// Tickets, addresses and the other values that users type. IP addresses are compared with the C library's.
enum AddressesTarget: FuzzTarget {
    static let name = "addresses"
    static let maxBytes = 1100

    static var words: [[UInt8]] {
        (["peerd:", "::", "::ffff:", "1.2.3.4", "%eth0", "]:", "65535", "255"] + String.awkward).map(\.bytes)
    }

    static func seeds() -> [[UInt8]] {
        let content: [UInt8] = [1] + repeatElement(7, count: 32) + [83, 173, 4, 192, 0, 2, 1]
        let texts = [
            ticket(holding: content), "bob.example:80", "[fe80::1%eth0]:21421", "192.0.2.1",
            "2001:db8::1:0:0:1",
            "::ffff:192.0.2.1", "1.5h", "64 KiB", "2026-02-28T10:00:00.123Z", "00000000000000ab-12", "aGk=",
            Base32.encode(Array(content.prefix(32))), String(repeating: "0123456789abcdef", count: 4),
        ]
        return [content] + texts.map(\.bytes)
    }

    static func run(_ input: [UInt8]) throws {
        let text = String(decoding: input, as: UTF8.self)
        for candidate in [text, ticket(holding: input)] { try checkAddress(candidate) }
        if !input.contains(0) { checkIPAddress(text) }
        check(Base32.decode(Base32.encode(input)) == input, "base32 reads back")
        check(Base64.decode(Base64.encode(input)) == input, "base64 reads back")
        if let bytes = Base32.decode(text) {
            check(Base32.encode(bytes) == text.lowercased(), "base32 has one spelling")
        }
        if let id = PeerID(text) { check(id.description == text.lowercased(), "an ID has one spelling") }
        if let id = MessageID(text) { check(MessageID(id.description) == id, "a message's ID reads back") }
        if let key = try? MeshKey(text) { check(try MeshKey(key.text) == key, "a mesh key reads back") }
        if let time = Timestamp(text) { check(time.description.bytes == input, "a time has one spelling") }
        if let size = try? ByteCount.parse(text) { check(size >= 0, "a size is not negative") }
        if let duration = try? Duration(parsing: text) {
            check((.zero...Limits.longestDuration).contains(duration), "a duration is bounded")
        }
        check((try? DisplayName(DisplayName(salvaging: text).text)) != nil, "a salvaged name is valid")
    }

    /// With the right checksum, or no mutation would get past that.
    private static func ticket(holding content: [UInt8]) -> String {
        var bytes = content
        bytes.append(bigEndian: content.reduce(UInt32(2_166_136_261)) { ($0 ^ UInt32($1)) &* 16_777_619 })
        return "peerd:" + Base32.encode(bytes)
    }

    private static func checkAddress(_ text: String) throws {
        let address: PeerAddress
        do {
            address = try PeerAddress(text)
        } catch {
            return checkPrintable(error.message)
        }
        checkPrintable(address.description)
        switch address.target {
        case .ticket(let ticket):
            check(ticket.addresses.count <= 8, "a ticket's addresses are bounded")
            check(try Ticket(ticket.description) == ticket, "a ticket reads back")
        case .host(let host, let zone, let port):
            check(port != 0 && (1...253).contains(host.utf8.count), "a host can be dialled")
            checkPrintable(host + (zone ?? ""))
            guard let ip = IPAddress(host) else { return }
            let again = try PeerAddress(Endpoint(address: ip, port: port).text(zone: zone))
            check(again.target == .host(ip.description, zone: zone, port: port), "an address reads back")
        }
    }

    private static func checkIPAddress(_ text: String) {
        let isV6 = text.utf8.contains(UInt8(ascii: ":"))
        var bytes = [UInt8](repeating: 0, count: isV6 ? 16 : 4)
        let expected = inet_pton(isV6 ? AF_INET6 : AF_INET, text, &bytes) == 1 ? IPAddress(bytes: bytes) : nil
        check(IPAddress(text) == expected, "an IP address reads as inet_pton reads it")
        if let expected { check(IPAddress(expected.description) == expected, "an IP address reads back") }
    }
}
