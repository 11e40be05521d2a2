import Testing

@testable import Security

struct DatagramSealTests {
    let text = Array("a secret".utf8)
    let ends: (dialler: LinkBinding, listener: LinkBinding)

    static func bindings() throws -> (dialler: LinkBinding, listener: LinkBinding) {
        let (alice, bob) = (try Identity.generate(), try Identity.generate())
        let link = try Connection(client: TLSContext(identity: alice), server: TLSContext(identity: bob))
        try link.shakeHands()
        return (try link.client.binding(own: alice.id), try link.server.binding(own: bob.id))
    }

    init() throws { ends = try Self.bindings() }

    func seals(_ cipher: Cipher) throws -> (sealer: DatagramSeal, opener: DatagramSeal) {
        (
            try DatagramSeal(ends.dialler, cipher: cipher, fromDialler: true, isSealing: true),
            try DatagramSeal(ends.listener, cipher: cipher, fromDialler: true, isSealing: false)
        )
    }

    /// The expected bytes come from Python's `cryptography`, by the steps of the wire protocol's page.
    @Test(arguments: [
        (Cipher.aes128GCM, [243, 113, 210, 180, 124, 4, 192, 233] as [UInt8]),
        (.chacha20Poly1305, [169, 221, 241, 192, 226, 38, 193, 121]),
    ])
    func theCiphertextIsAsDocumented(cipher: Cipher, expected: [UInt8]) throws {
        let binding = LinkBinding(
            cipher: cipher, secret: Array(0..<32), dialler: ends.dialler.dialler,
            listener: ends.dialler.listener)
        let sealer = try DatagramSeal(binding, cipher: cipher, fromDialler: true, isSealing: true)
        #expect(sealer.seal(text).map { Array($0[16..<24]) } == expected)
    }

    @Test(arguments: Cipher.allCases)
    func eachDatagramHasItsOwnCounterAndCiphertext(cipher: Cipher) throws {
        let (sealer, opener) = try seals(cipher)
        let packets = try [text, text].map { try #require(sealer.seal($0)) }
        #expect(packets[0].count == text.count + DatagramSeal.overheadBytes)
        #expect(DatagramSeal.tag(of: packets[0]) == opener.tag)
        #expect(Set([text] + packets.map { Array($0[16..<24]) }).count == 3)
        let opened = packets.reversed().compactMap(opener.open)
        #expect(opened.map(\.counter) == [2, 1] && opened.map(\.plaintext) == [text, text])
    }

    @Test(arguments: Cipher.allCases)
    func noChangedOrShortenedDatagramOpens(cipher: Cipher) throws {
        let (sealer, opener) = try seals(cipher)
        let packet = try #require(sealer.seal(text))
        for index in packet.indices {
            var changed = packet
            changed[index] ^= 1
            #expect(opener.open(changed) == nil && opener.open(Array(packet[..<index])) == nil)
        }
        #expect(opener.open(packet)?.plaintext == text)
    }

    @Test(arguments: Cipher.allCases)
    func itOpensNeitherInTheOtherDirectionNorOnAnotherLink(cipher: Cipher) throws {
        let (sealer, opener) = try seals(cipher)
        let packet = try #require(sealer.seal(text))
        for (binding, fromDialler) in [(ends.listener, false), (try Self.bindings().listener, true)] {
            let other = try DatagramSeal(binding, cipher: cipher, fromDialler: fromDialler, isSealing: false)
            #expect(other.tag != opener.tag && other.open(packet) == nil)
        }
    }
}
