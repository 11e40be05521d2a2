import Security
import Testing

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

    @Test func oneCipherDoesNotOpenTheOthers() throws {
        let packet = try #require(try seals(.chacha20Poly1305).sealer.seal(text))
        #expect(try seals(.aes128GCM).opener.open(packet) == nil)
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
