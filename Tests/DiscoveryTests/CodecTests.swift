import Model
import Testing

@testable import Discovery

struct CodecTests {
    static let owner: [UInt8] = [1, 120, 0]

    static func record(_ owner: [UInt8] = owner, type: UInt8, _ data: [UInt8]) -> [UInt8] {
        owner + [0, type, 0, 1, 0, 0, 0, 120, 0, UInt8(data.count)] + data
    }

    static let good = record(type: 1, [10, 0, 0, 1])
    static let longLabel: [UInt8] = [63] + repeatElement(97, count: 63)

    /// Each stands at offset 29, after one good record.
    static let badRecords: [(String, [UInt8])] = [
        ("short A", record(type: 1, [10, 0, 0])),
        ("A of 16 bytes", record(type: 1, ip("fe80::1").bytes)),
        ("IPv4-mapped AAAA", record(type: 28, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 127, 0, 0, 1])),
        ("TXT that overruns", record(type: 16, [5, 97])),
        ("SRV without a target", record(type: 33, [0, 0, 0, 0, 0, 80])),
        ("PTR with bytes left over", record(type: 12, [1, 97, 0, 9])),
        ("PTR with a reserved label type", record(type: 12, [0x41, 97, 0])),
        ("pointer to itself", record([0xC0, 29], type: 1, [1, 2, 3, 4])),
        ("loop through a label", record([1, 97, 0xC0, 29], type: 1, [1, 2, 3, 4])),
        ("pointer past the end", record([0xFF, 0xFF], type: 1, [1, 2, 3, 4])),
        ("pointer into the header", record([0xC0, 4], type: 1, [1, 2, 3, 4])),
        (
            "name of 256 bytes",
            record(repeatElement(longLabel, count: 4).flatMap { $0 } + [0], type: 1, [1, 2, 3, 4])
        ),
    ]

    static func response(_ records: [[UInt8]]) -> [UInt8] {
        [0, 0, 0x84, 0, 0, 0, 0, UInt8(records.count), 0, 0, 0, 0] + records.joined()
    }

    @Test(arguments: badRecords)
    func aBadRecordCostsOnlyItself(fault: String, bytes: [UInt8]) {
        let message = DNSMessage(packet: Self.response([Self.good, bytes, Self.good]))
        #expect(message?.answers.map(\.content) == [.address(ip("10.0.0.1")), .address(ip("10.0.0.1"))])
    }

    @Test func aCutPacketKeepsItsWholeRecords() {
        let packet = Self.response([Self.good, Self.good])
        for length in 0...packet.count {
            let expected = length < 12 ? nil : (length - 12) / Self.good.count
            #expect(DNSMessage(packet: Array(packet[..<length]))?.answers.count == expected)
        }
    }

    @Test func namesIgnoreCaseButKeepIt() {
        #expect(Set([name("Printer.LOCAL"), name("printer.local")]).count == 1)
        #expect(name("Printer.LOCAL").labels == ["Printer", "LOCAL"])
        #expect(name("A.local").isChild(of: name("LOCAL")))
        #expect(!name("a.b.local").isChild(of: .local))
    }

    @Test(arguments: 0..<10 as Range<UInt64>)
    func messagesSurviveARoundTrip(seed: UInt64) throws {
        var maker = MessageMaker(random: SeededRandom(seed: seed))
        for _ in 0..<30 {
            let message = maker.message()
            #expect(DNSMessage(packet: try #require(message.packet)) == message)
        }
    }

    @Test func aLongQueryIsSplitWithAllButTheLastMarkedTruncated() {
        let known = (0..<240).map { Sample($0).pointer }
        let packets = Packets().query([DNSQuestion(name: peerdType, type: .ptr)], knownAnswers: known)
        let messages = packets.compactMap(DNSMessage.init(packet:))
        #expect(packets.count == 12 && packets.allSatisfy { $0.count <= 1440 })
        #expect(messages.flatMap(\.answers) == known)
        #expect(messages.map(\.questions.count) == [1] + repeatElement(0, count: 11))
        #expect(messages.map { $0.flags.contains(.truncated) } == repeatElement(true, count: 11) + [false])
    }

    @Test(arguments: 0..<10 as Range<UInt64>)
    func mutatedPacketsNeitherTrapNorSilenceUs(seed: UInt64) throws {
        var random = SeededRandom(seed: seed)
        let bench = Bench()
        _ = bench.mdns.startScan(service: .standard, now: bench.now)
        let originals =
            Packets().response(Sample(2).all) + Packets().response(bench.own.all)
            + Packets().query([DNSQuestion(name: peerdType, type: .ptr)], knownAnswers: [Sample(2).pointer])
        for _ in 0..<500 {
            var packet = try #require(originals.randomElement(using: &random))
            for _ in 0..<Int.random(in: 1...4, using: &random) {
                let byte = [0, 0xC0, 0xFF, UInt8.random(in: 0...255, using: &random)].randomElement(
                    using: &random)
                packet[Int.random(in: packet.indices, using: &random)] = try #require(byte)
            }
            let source = endpoint("10.0.0.9", random.next() % 8 == 0 ? 40000 : 5353)
            _ = bench.mdns.receive(packet, from: source, on: v4Path, now: bench.now)
            bench.wait(.milliseconds(Int.random(in: 0...500, using: &random)))
            _ = bench.mdns.scanResults(service: .standard)
        }
        bench.wait(.seconds(10_000))
        #expect(bench.mdns.scanResults(service: .standard).isEmpty)
        #expect(bench.hear(Sample(2).all).events == ["found"])
        #expect(bench.ask(bench.own.instance, .srv).responses.count == 1)
    }
}

private struct MessageMaker {
    var random: SeededRandom

    mutating func message() -> DNSMessage {
        DNSMessage(
            id: number(), flags: .init(rawValue: number()),
            questions: (0..<below(3)).map { _ in
                DNSQuestion(name: name(), type: RecordType(code: number()), wantsUnicast: below(2) == 0)
            },
            answers: records(), authorities: records(), additionals: records())
    }

    private mutating func below(_ limit: Int) -> Int { .random(in: 0..<limit, using: &random) }
    private mutating func number() -> UInt16 { UInt16(below(65536)) }
    private mutating func bytes(_ count: Int) -> [UInt8] { (0..<count).map { _ in UInt8(below(256)) } }

    /// Few labels, so that names often share a suffix.
    private mutating func name() -> DNSName {
        (0..<below(5)).reduce(DNSName(wire: [])) { name, _ in
            name.child(["a", "A", "b.c", "é", "local"][below(5)])
        }
    }

    private mutating func records() -> [DNSRecord] {
        (0..<below(5)).map { _ in
            let contents: [DNSRecord.Content] = [
                .address(IPAddress(bytes: bytes(4))!), .address(IPAddress(bytes: bytes(16))!),
                .pointer(name()),
                .service(priority: number(), weight: number(), port: number(), host: name()),
                .text([3] + bytes(3) + [0]), .text([]), .existingTypes(next: name(), bitmap: bytes(6)),
                .opaque(RecordType(code: 99), bytes(below(20))),
            ]
            return DNSRecord(
                name: name(), content: contents[below(contents.count)],
                ttlSeconds: .random(in: 0 ... .max, using: &random), flushesCache: below(2) == 0)
        }
    }
}
