import Model
import Testing

@testable import Discovery

struct ResponderTests {
    let bench = Bench(browsing: false)
    let own = Sample(1)

    @Test func aNewPathIsAnnouncedAtOnceWithItsInterfacesAddressesOnly() {
        let mdns = MulticastDNS(service: .standard, ownID: own.id, seed: 1)
        #expect(mdns.advertise(own.advertisement(), now: .zero) == [])
        let actions = mdns.setInterfaces(
            [
                interface(1, "127.0.0.1", "::1", isLoopback: true), interface(2, "10.0.0.1", "fe80::1"),
                interface(3),
            ],
            now: .zero)
        let paths = actions.compactMap { if case .multicast(_, let path) = $0 { path } else { nil } }
        #expect(paths == [.init(interface: 1, family: .v4), v4Path, .init(interface: 2, family: .v6)])
        let list = DNSRecord(
            name: name("_services._dns-sd._udp.local"), content: .pointer(peerdType), ttlSeconds: 4500)
        let expected = [["127.0.0.1", "::1"], ["10.0.0.1", "fe80::1"], ["10.0.0.1", "fe80::1"]].map {
            [own.pointer, own.service, own.txt] + $0.map(own.record) + [list]
        }
        #expect(actions.responses.map(\.answers) == expected)
    }

    @Test func aChangeIsAnnouncedFiveTimesAndNoChangeNever() {
        #expect(bench.mdns.advertise(own.advertisement(), now: bench.now) == [])
        let first = bench.mdns.advertise(own.advertisement(info: ["a=b"]), now: bench.now).responses
        #expect(first.first?.answers[2].content == text("_v=1", "_n=peer1", "_r=0000000000000001", "a=b"))
        for pause in [1, 2, 4, 8] { #expect(bench.wait(.seconds(pause)).responses == first) }
        #expect(bench.mdns.deadline == nil)
    }

    @Test func rapidChangesAreAnnouncedOnceASecond() {
        var actions: [Action] = []
        for run in 2...101 as ClosedRange<UInt64> {
            actions +=
                bench.mdns.advertise(own.advertisement(run: run), now: bench.now)
                + bench.wait(.milliseconds(20))
        }
        #expect(actions.responses.count == 3)
        #expect(actions.responses.last?.answers[2].content == text("_v=1", "_n=peer1", "_r=\(Nonce(101))"))
    }

    @Test func goodbyesLeaveOutTheSharedServiceList() {
        let goodbyes = bench.mdns.advertise(nil, now: bench.now).responses
        #expect(goodbyes.map(\.answers) == [own.all.map { $0.lasting(atMost: 0) }])
        #expect(bench.ask(own.instance, .srv) + bench.wait(.seconds(5)) == [])
    }

    @Test func aReplacedAddressGetsAGoodbye() {
        let responses = bench.mdns.setInterfaces([interface(2, "10.0.0.7")], now: bench.now).responses
        #expect(responses.first?.answers == [own.a.lasting(atMost: 0)])
        #expect(responses.last?.answers.contains(own.record(for: "10.0.0.7")) == true)
    }

    static let ownNames: [(DNSName, RecordType, [RecordType], [RecordType])] = [
        (Sample(1).instance, RecordType.srv, [RecordType.srv], [RecordType.txt, .a, .nsec]),
        (Sample(1).instance, .txt, [.txt], []),
        (Sample(1).instance, .any, [.srv, .txt], [.a, .nsec]),
        (Sample(1).instance, .a, [.nsec], []),
        (Sample(1).host, .a, [.a], [.nsec]),
        (name("\(Sample(1).id).local".uppercased()), .aaaa, [.nsec], []),
    ]

    @Test(arguments: ownNames)
    func ourOwnNamesAreAnsweredAtOnce(
        name: DNSName, type: RecordType, answers: [RecordType], extras: [RecordType]
    ) {
        let responses = bench.ask(name, type).responses
        #expect(responses.map { $0.answers.map(\.type) } == [answers])
        #expect(responses.map { $0.additionals.map(\.type) } == [extras])
    }

    @Test func nsecListsTheTypesThatExist() {
        let bitmaps: [(DNSName, [UInt8])] = [
            (own.host, [0, 1, 0x40]), (own.instance, [0, 5, 0, 0, 0x80, 0, 0x40]),
        ]
        for (name, bitmap) in bitmaps {
            let content = bench.ask(name, .aaaa).responses.first?.answers.first?.content
            #expect(content == .existingTypes(next: name, bitmap: bitmap))
        }
    }

    @Test(arguments: [peerdType, .serviceList])
    func sharedRecordsWait20To120Milliseconds(name: DNSName) {
        #expect(bench.ask(name, .ptr) + bench.wait(.milliseconds(19)) == [])
        #expect(bench.wait(.milliseconds(101)).responses.map { $0.answers.map(\.name) } == [[name]])
    }

    @Test(arguments: [(4500, 0), (2250, 0), (2249, 1)] as [(UInt32, Int)])
    func aKnownAnswerCountsWithHalfItsTTL(ttl: UInt32, responses: Int) {
        bench.ask(peerdType, .ptr, knowing: [own.pointer.lasting(atMost: ttl)])
        #expect(bench.wait(.seconds(2)).responses.count == responses)
    }

    @Test(arguments: [("10.0.0.9", 0), ("10.0.0.8", 1)])
    func laterKnownAnswersCountOnlyFromTheAsker(source: String, responses: Int) {
        #expect(bench.ask(peerdType, .ptr, flags: .truncated) + bench.wait(.milliseconds(399)) == [])
        bench.hear(DNSMessage(answers: [own.pointer]), from: endpoint(source))
        #expect(bench.wait(.milliseconds(101)).responses.count == responses)
        #expect(bench.mdns.deadline == nil)
    }

    @Test func endlessKnownAnswersCannotHoldOurAnswerForEver() {
        var actions = bench.ask(peerdType, .ptr, flags: .truncated)
        for _ in 0..<10 {
            actions += bench.hear(DNSMessage(flags: .truncated, answers: [Sample(2).pointer]))
            actions += bench.wait(.milliseconds(200))
        }
        #expect(actions.responses.count == 1)
    }

    @Test func anAnswerThatAnotherHostGaveIsNotRepeated() throws {
        bench.ask(.serviceList, .ptr)
        bench.hear([DNSRecord(name: .serviceList, content: .pointer(peerdType), ttlSeconds: 4500)])
        #expect(bench.wait(.seconds(2)) == [])
    }

    @Test func anAnswerWantedTooSoonIsDeferredEvenIfOurEchoArrives() throws {
        let first = try #require(bench.ask(own.instance, .srv).responses.first)
        #expect(bench.ask(own.instance, .srv) + bench.hear(first) + bench.wait(.milliseconds(999)) == [])
        #expect(bench.wait(.milliseconds(1)).responses == [first])
    }

    @Test(arguments: [DNSMessage.Flags(rawValue: 0x2800), DNSMessage.Flags(rawValue: 3), .response])
    func onlyPlainQueriesAreAnswered(flags: DNSMessage.Flags) {
        #expect(bench.ask(own.instance, .srv, flags: flags) + bench.wait(.seconds(2)) == [])
    }

    let legacyQuery = DNSMessage(id: 77, questions: [DNSQuestion(name: Sample(1).instance, type: .srv)])

    @Test func aLegacyQueryGetsAnOrdinaryReply() throws {
        let source = endpoint("10.0.0.9", 40000)
        let actions = bench.hear(legacyQuery, from: source)
        guard case .unicast(let packet, source, v4Path) = actions.first, actions.count == 1 else {
            Issue.record("expected one unicast reply, got \(actions)")
            return
        }
        let reply = try #require(DNSMessage(packet: packet))
        #expect(reply.id == 77 && reply.questions == legacyQuery.questions)
        #expect(reply.answers == [own.service.lasting(atMost: 10)])
        #expect(reply.records.allSatisfy { $0.ttlSeconds == 10 && !$0.flushesCache })
        #expect(packet.contains(own.host.wire + [0]), "the SRV target is not compressed")
    }

    @Test(arguments: [endpoint("192.0.2.1", 40000), endpoint("127.0.0.1", 40000), endpoint("10.0.0.9", 0)])
    func aLegacyQueryFromOffTheLinkIsIgnored(source: Endpoint) {
        #expect(bench.hear(legacyQuery, from: source) + bench.wait(.seconds(2)) == [])
    }

    @Test func legacyRepliesAreRationed() {
        for _ in 0..<2 {
            #expect(
                (0..<80).flatMap { _ in bench.hear(legacyQuery, from: endpoint("10.0.0.9", 40000)) }.count
                    == 50)
            bench.wait(.seconds(1))
        }
    }

    @Test func theLargestAdvertisementIsSentWholeWithinTheMTU() {
        let keys = (0x21...0x7E).map { String(UnicodeScalar(UInt8($0))) }
        var advertisement = own.advertisement(
            info: (keys + keys.flatMap { a in keys.map { a + $0 } }).map { $0 + "=" })
        advertisement.name = try! DisplayName(String(repeating: "n", count: 63))
        var crowded = interface(2, "fe80::1")
        crowded.addresses += (1...20).map { .init(ip: ip("2001:db8::\($0)"), prefixBits: 64) }
        let mdns = MulticastDNS(service: .standard, ownID: own.id, seed: 1)
        let actions = mdns.setInterfaces([crowded], now: .zero) + mdns.advertise(advertisement, now: .zero)
        let other = MulticastDNS(service: .standard, ownID: Sample(2).id, seed: 1)
        var heard =
            other.setInterfaces([interface(2, "fe80::2")], now: .zero) + other.browse(true, now: .zero)
        for case .multicast(let packet, let path) in actions {
            #expect(packet.count <= 1440)
            heard += other.receive(packet, from: endpoint("fe80::1"), on: path, now: .zero)
        }
        #expect(heard.lastPeer?.info == advertisement.info)
        #expect(heard.lastPeer?.endpoints.count == 8)
        #expect(heard.lastPeer?.endpoints.last == endpoint("fe80::1", 21421, scope: 2))
    }

    @Test(arguments: [
        Sample(1).pointer.lasting(atMost: 0), Sample(1).record(for: "10.0.0.66"),
        unique(Sample(1).instance, .service(priority: 0, weight: 0, port: 1, host: .local)),
    ])
    func aGoodbyeOrWrongDataForOurRecordsIsCorrected(record: DNSRecord) {
        let answers = bench.hear([record]).responses.flatMap(\.records)
        #expect(own.all.allSatisfy(answers.contains))
    }

    @Test func aTwinIsReportedAtItsOwnAddressAndAnEchoIsNot() {
        #expect(bench.hear(own.all) == [])
        let twin = [own.service, unique(own.instance, text("_v=1", "_r=02")), own.record(for: "10.0.0.66")]
        #expect(bench.hear(twin).last == .twinSeen(endpoint("10.0.0.66", 21421)))
        #expect(bench.hear(twin) + bench.wait(.seconds(30)) == [])
        #expect(bench.hear(twin).events == ["twin"])
    }

    @Test func onlyOtherMachinesCountAsHeard() {
        bench.hear(DNSMessage(), from: endpoint("10.0.0.1"))
        #expect(bench.mdns.lastHeard(on: 2) == nil)
        bench.hear(DNSMessage(), from: endpoint("10.0.0.9"))
        #expect(bench.mdns.lastHeard(on: 2) == bench.now)
    }
}
