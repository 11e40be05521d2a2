import Model
import Testing

@testable import CommandLineTool

struct StreamTests {
    @Test(
        arguments: [
            ("8080", nil, nil, 8080), ("localhost:22", "localhost", nil, 22),
            ("0.0.0.0:1", "0.0.0.0", nil, 1),
            ("[::1]:65535", "::1", nil, 65535), ("[fe80::1%eth0]:80", "fe80::1", "eth0", 80),
        ] as [(String, String?, String?, UInt16)])
    func anAddressHasAPort(text: String, host: String?, zone: String?, port: UInt16) throws {
        let address = try TCPAddress(text)
        #expect(address.host == host && address.zone == zone && address.port == port)
    }

    @Test(arguments: ["", "0", "65536", "-1", "localhost", "::1", "[::1]", ":80", "host:", "a b:80"])
    func otherAddressesAreRefused(text: String) {
        #expect(throws: PeerError.self) { try TCPAddress(text) }
    }

    @Test(arguments: [
        "listen a,b", "listen t cat", "listen t --to 80 -- cat", "listen t --jobs 2",
        "listen t --jobs 0 -- cat", "listen t --jobs 201 -- cat", "forward bob t", "stream bob",
    ])
    func misuseIsRefused(line: String) {
        #expect(throws: PeerError.self) { try parse(line) }
    }

    @Test(arguments: 1...8)
    func escapingDoesNotDependOnTheCuts(pieceBytes: Int) {
        let bytes = Array("é\t😀\r\n\u{1b}[2J\u{9b}\rx\n".utf8) + [0xFF, 0xE2, 0x82]
        var escaper = StreamEscaper()
        let pieces = stride(from: 0, to: bytes.count, by: pieceBytes).map {
            Array(bytes[$0...].prefix(pieceBytes))
        }
        let shown = String(decoding: (pieces + [[]]).flatMap { escaper.escape($0) }, as: UTF8.self)
        #expect(shown == "é\t😀\r\n" + "\u{1b}[2J\u{9b}\r".printable + "x\n\\xff\\xe2\\x82")
    }
}
