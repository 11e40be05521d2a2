import Model
import Security
import Testing

/// Both ends of a link, in memory.
struct Connection {
    let client: TLSStream
    let server: TLSStream

    init(client: TLSContext, server: TLSContext) throws {
        self.client = try TLSStream(context: client, isClient: true)
        self.server = try TLSStream(context: server, isClient: false)
    }

    /// `tamper` may change each of the three flights.
    func shakeHands(tamper: (Int, inout [UInt8]) -> Void = { _, _ in }) throws {
        for (flight, (from, to)) in [(client, server), (server, client), (client, server)].enumerated() {
            var bytes = from.takeOutput()
            tamper(flight, &bytes)
            _ = try to.receive(bytes)
        }
    }
}

struct TLSTests {
    let alice: Identity
    let bob: Identity
    let link: Connection

    init() throws {
        (alice, bob) = (try .generate(), try .generate())
        link = try Connection(client: TLSContext(identity: alice), server: TLSContext(identity: bob))
    }

    @Test func eachSideLearnsTheOthersIDOnlyOnceItIsProved() throws {
        try link.shakeHands { _, _ in #expect(link.server.peer == nil) }
        #expect(link.client.peer == bob.id)
        #expect(link.server.peer == alice.id)
    }

    @Test(arguments: [7, 1500, 16_385, 1 << 20])
    func dataArrivesWholeAndUnreadableHoweverItIsCut(size: Int) throws {
        try link.shakeHands()
        let text = Array(String(repeating: "a secret", count: 5000).utf8)
        try link.client.send(text)
        let wire = link.client.takeOutput()
        #expect(!wire.contains("a secret".utf8))
        let received = try stride(from: 0, to: wire.count, by: size).flatMap {
            try link.server.receive(Array(wire[$0...].prefix(size)))
        }
        #expect(received == text)
    }

    @Test func dataMayComeWithTheLastFlight() throws {
        _ = try link.client.receive(link.server.receive(link.client.takeOutput()) + link.server.takeOutput())
        try link.client.send([1, 2, 3])
        #expect(try link.server.receive(link.client.takeOutput()) == [1, 2, 3])
    }

    @Test(arguments: 0..<3)
    func aChangedHandshakeFails(flight: Int) {
        #expect(throws: SecurityError.self) {
            try link.shakeHands { if $0 == flight { $1[20] ^= 1 } }
        }
        #expect(link.server.peer == nil)
    }

    @Test(arguments: [false, true])
    func aChangedOrRepeatedRecordFails(isRepeat: Bool) throws {
        try link.shakeHands()
        try link.client.send([1, 2, 3])
        var record = link.client.takeOutput()
        if isRepeat { _ = try link.server.receive(record) } else { record[6] ^= 1 }
        #expect(throws: SecurityError.self) { try link.server.receive(record) }
    }

    @Test func nothingIsSentOrTakenAfterAFailure() throws {
        try link.shakeHands()
        try link.client.send([1, 2, 3])
        let record = link.client.takeOutput()
        #expect(throws: SecurityError.self) {
            try link.server.receive(record.dropLast() + [~record[record.count - 1]])
        }
        #expect(!link.server.takeOutput().isEmpty)

        #expect(throws: SecurityError.self) { try link.server.receive(record) }
        #expect(throws: SecurityError.self) { try link.server.send([4]) }
        link.server.end()
        #expect(link.server.takeOutput().isEmpty)
    }

    @Test func plainTextIsNoHandshake() {
        #expect(throws: SecurityError.self) { try link.server.receive(Array("GET / HTTP/1.1\r\n\r\n".utf8)) }
    }

    @Test func anEndComesAfterTheLastData() throws {
        try link.shakeHands()
        try link.server.send([9])
        link.server.end()
        #expect(try link.client.receive(link.server.takeOutput()) == [9])
        #expect(link.client.hasEnded)
        #expect(try link.client.receive([1, 2, 3]).isEmpty)
    }
}
