import Model
import Testing

@testable import Discovery

/// Rules of multicast DNS that peers among themselves seldom exercise, in the order of their sections.
struct RFC6762Tests {
    let bench = Bench()
    let own = Sample(1)
    let peer = Sample(2)

    @Test(arguments: 0..<20 as Range<UInt64>)
    func eachPauseBetweenQuestionsIsTwiceTheLast(seed: UInt64) {
        var random = SeededRandom(seed: seed)
        var inquiry = Inquiry(.search, firstAt: .zero, now: .zero)
        var least = Duration.seconds(1)
        for _ in 0..<6 {
            let now = inquiry.next
            inquiry.markAsked(at: Moment(now: now, jitter: .random(in: 0..<1, using: &random)))
            #expect(inquiry.next - now >= least)
            least = (inquiry.next - now) * 2
        }
    }

    /// From a host that wants our host name and one more.
    var probe: DNSMessage {
        DNSMessage(
            questions: [own.host, peer.host].map { DNSQuestion(name: $0, type: .any, wantsUnicast: true) },
            authorities: [own.record(for: "10.0.0.66"), peer.a])
    }

    @Test func aProbeIsAnsweredAtOnceOrAQuarterSecondAfterTheLastAnswer() {
        #expect(bench.hear(probe).responses.map(\.answers.first) == [own.a])
        #expect(bench.hear(probe) + bench.hear(probe) + bench.wait(.milliseconds(249)) == [])
        #expect(bench.wait(.milliseconds(1)).responses.map(\.answers.first) == [own.a])
        #expect(bench.wait(.seconds(5)) == [])
    }

    @Test func aProbeHurriesOnlyTheNameThatItClaims() {
        bench.ask(own.instance, .txt)
        var query = probe
        query.questions.append(DNSQuestion(name: own.instance, type: .txt))
        let early = bench.hear(query) + bench.wait(.milliseconds(999))
        #expect(early.responses.flatMap(\.records).map(\.type) == [.a, .nsec])
        #expect(bench.wait(.milliseconds(1)).responses.map(\.answers) == [[own.txt]])
    }

    private func legacyReply(to query: DNSMessage) throws -> (bytes: Int, message: DNSMessage) {
        let packets = bench.hear(query, from: endpoint("10.0.0.9", 40000)).compactMap {
            if case .unicast(let packet, _, _) = $0 { packet } else { nil }
        }
        let packet = try #require(packets.first)
        return (packet.count, try #require(DNSMessage(packet: packet)))
    }

    @Test(arguments: [(nil, false), (100, false), (1232, true)] as [(UInt16?, Bool)])
    func aLegacyReplyFitsWhatTheResolverCanTake(offered: UInt16?, fits: Bool) throws {
        let info = ["a=", "b=", "c="].map { $0 + String(repeating: "x", count: 200) }
        _ = bench.mdns.advertise(own.advertisement(info: info), now: bench.now)
        var query = DNSMessage(flags: .recursionDesired, questions: [.init(name: own.instance, type: .txt)])
        if let offered {
            query.additionals = [
                DNSRecord(name: name(""), content: .opaque(.opt, []), ttlSeconds: 0, recordClass: offered)
            ]
        }
        let (bytes, reply) = try legacyReply(to: query)
        #expect((bytes > 512) == fits && reply.answers.count == (fits ? 1 : 0))
        #expect(reply.flags.contains(.truncated) != fits && reply.flags.contains(.recursionDesired))
    }

    @Test func aLegacyReplyHoldsAllOfAFamilysAddressesOrNone() throws {
        var crowded = interface(2, "10.0.0.1")
        crowded.addresses += (1...8).map { .init(ip: ip("2001:db8::\($0)"), prefixBits: 64) }
        _ = bench.mdns.setInterfaces([crowded], now: bench.now)
        let counts = try stride(from: 0, through: 250, by: 25).map { length in
            let info = ["a=" + String(repeating: "x", count: length)]
            _ = bench.mdns.advertise(own.advertisement(info: info), now: bench.now)
            let reply = try legacyReply(to: DNSMessage(questions: [.init(name: peerdType, type: .ptr)]))
            return reply.message.records.count { $0.type == .aaaa }
        }
        #expect(Set(counts) == [0, 8])
    }

    @Test(arguments: [(false, 0), (true, 2)])
    func aQuestionThatWantsAUnicastAnswerDoesNotStandInForOurs(wantsUnicast: Bool, queries: Int) {
        bench.hear([peer.pointer])
        _ = bench.mdns.refresh(now: bench.now)
        bench.wait(.milliseconds(900))
        let asked = [(peerdType, RecordType.ptr), (peer.instance, .srv), (peer.instance, .txt)]
        bench.hear(DNSMessage(questions: asked.map { .init(name: $0, type: $1, wantsUnicast: wantsUnicast) }))
        #expect(bench.wait(.milliseconds(500)).queries.count == queries)
    }

    @Test func anothersAnswerAlsoServesAQueryThatAwaitsKnownAnswers() {
        bench.ask(.serviceList, .ptr, flags: .truncated)
        bench.hear([DNSRecord(name: .serviceList, content: .pointer(peerdType), ttlSeconds: 4500)])
        #expect(bench.wait(.seconds(3)) == [])
    }

    @Test func aNewSubnetIsAnnouncedThoughOurRecordsAreTheSame() {
        var moved = interface(2)
        moved.addresses = [.init(ip: ip("10.0.0.1"), prefixBits: 24)]
        #expect(bench.mdns.setInterfaces([moved], now: bench.now).responses.count == 1)
        #expect(bench.wait(.seconds(60)).responses.count == 4)
        moved.mtu = 1280
        #expect(bench.mdns.setInterfaces([moved], now: bench.now) == [])
    }

    @Test func theDenialOfAFamilyIsWithdrawnWhenItArrives() throws {
        let denial = try #require(bench.ask(own.host, .aaaa).responses.first?.answers.first)
        let actions = bench.mdns.setInterfaces([interface(2, "10.0.0.1", "fe80::1")], now: bench.now)
        #expect(
            actions.responses.flatMap(\.records).filter { $0.type == .nsec } == [denial.lasting(atMost: 0)])
    }

    @Test func aConflictCountsInTheAuthoritySectionToo() {
        let actions = bench.hear(DNSMessage(flags: .response, authorities: [own.record(for: "10.0.0.66")]))
        #expect(actions.responses.flatMap(\.answers).contains(own.a))
    }

    @Test func aGoodbyeWithTheFlushBitTakesOnlyItsOwnAddress() {
        bench.hear(peer.all + [peer.record(for: "10.0.0.3")])
        bench.wait(.seconds(2))
        bench.hear([unique(peer.host, peer.a.content, ttl: 0)])
        #expect(bench.wait(.seconds(2)).lastPeer?.endpoints == [endpoint("10.0.0.3", 21421)])
    }

    @Test(arguments: [68, 576, 1280, 1420, 1500, 9000])
    func onlyALoneRecordIsEverFragmented(mtu: Int) {
        var link = interface(2, "fe80::1")
        link.addresses += (1...7).map { .init(ip: ip("2001:db8::\($0)"), prefixBits: 64) }
        let path = MulticastPath(interface: 2, family: .v6)
        let info = (100..<280).map { "\($0)=x" }
        link.mtu = mtu
        var actions = bench.mdns.setInterfaces([link], now: bench.now)
        actions += bench.mdns.advertise(own.advertisement(info: info), now: bench.now)
        for number in 2...60 { bench.hear(Sample(number).all, on: path) }
        actions += bench.wait(.seconds(100)) + bench.mdns.advertise(nil, now: bench.now)
        for case .multicast(let packet, _) in actions where packet.count + 48 > min(mtu, 1488) {
            #expect(DNSMessage(packet: packet).map { $0.questions.count + $0.records.count } == 1)
        }
        let text = DNSRecord.Content.text(PeerText.data(for: own.advertisement(info: info)))
        #expect(actions.responses.flatMap(\.answers).contains { $0.content == text && $0.ttlSeconds > 0 })
        #expect(Set(actions.queries.flatMap(\.answers).map(\.content)).count == 60)
        #expect(actions.queries.flatMap(\.answers).allSatisfy { !$0.flushesCache })
    }

    @Test func theIDAndTheUnusedFlagsAreIgnoredAndNotEchoed() {
        let unused = DNSMessage.Flags(rawValue: 0x05F0)
        let query = DNSMessage(id: 77, flags: unused, questions: [.init(name: own.instance, type: .txt)])
        let expected = DNSMessage(flags: [.response, .authoritative], answers: [own.txt])
        #expect(bench.hear(query).responses == [expected])
        let response = DNSMessage(
            id: 77, flags: unused.union([.response, .truncated]).subtracting(.authoritative),
            questions: [.init(name: own.host, type: .a)], answers: peer.all)
        let actions = bench.hear(response) + bench.wait(.seconds(2))
        #expect(actions.events == ["found"] && actions.responses == [])
    }
}
