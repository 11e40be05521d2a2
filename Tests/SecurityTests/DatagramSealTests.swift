import Security
import Testing

struct DatagramSealTests {
    let text = Array("a secret".utf8)
    let sealer: DatagramSeal
    let opener: DatagramSeal
    let binding: LinkBinding

    static func bindings() throws -> (dialler: LinkBinding, listener: LinkBinding) {
        let (alice, bob) = (try Identity.generate(), try Identity.generate())
        let link = try Connection(client: TLSContext(identity: alice), server: TLSContext(identity: bob))
        try link.shakeHands()
        return (try link.client.binding(own: alice.id), try link.server.binding(own: bob.id))
    }

    init() throws {
        let ends = try Self.bindings()
        binding = ends.listener
        sealer = try DatagramSeal(ends.dialler, fromDialler: true, isSealing: true)
        opener = try DatagramSeal(ends.listener, fromDialler: true, isSealing: false)
    }

    @Test func eachDatagramHasItsOwnCounterAndCiphertext() throws {
        let packets = try [text, text].map { try #require(sealer.seal($0)) }
        #expect(packets[0].count == text.count + DatagramSeal.overheadBytes)
        #expect(DatagramSeal.tag(of: packets[0]) == opener.tag)
        #expect(Set([text] + packets.map { Array($0[16..<24]) }).count == 3)
        let opened = packets.reversed().compactMap(opener.open)
        #expect(opened.map(\.counter) == [2, 1] && opened.map(\.plaintext) == [text, text])
    }

    @Test func noChangedOrShortenedDatagramOpens() throws {
        let packet = try #require(sealer.seal(text))
        for index in packet.indices {
            var changed = packet
            changed[index] ^= 1
            #expect(opener.open(changed) == nil && opener.open(Array(packet[..<index])) == nil)
        }
        #expect(opener.open(packet)?.plaintext == text)
    }

    @Test func itOpensNeitherInTheOtherDirectionNorOnAnotherLink() throws {
        let packet = try #require(sealer.seal(text))
        for (binding, fromDialler) in [(binding, false), (try Self.bindings().listener, true)] {
            let other = try DatagramSeal(binding, fromDialler: fromDialler, isSealing: false)
            #expect(other.tag != opener.tag && other.open(packet) == nil)
        }
    }
}
