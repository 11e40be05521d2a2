import Model
import Testing

@testable import Discovery

struct BrowserTests {
    let bench = Bench()
    let peer = Sample(2)

    @Test func queriesStartAtOnceAndBackOffToAnHour() throws {
        let mdns = MulticastDNS(service: .standard, ownID: peer.id, seed: 1)
        _ = mdns.setInterfaces([interface(2, "10.0.0.2")], now: .zero)
        #expect(
            mdns.browse(true, now: .zero).queries.map(\.questions) == [[.init(name: peerdType, type: .ptr)]])
        var (now, least) = (Instant.zero, Duration.seconds(1))
        for asked in 1...18 {
            let next = try #require(mdns.deadline)
            #expect(next - now >= least && next - now <= least * 1.12)
            (now, least) = (next, asked < 4 ? least : min((next - now) * 2, .seconds(3600)))
            #expect(mdns.timerFired(now: now).queries.count == 1)
        }
        #expect(least == .seconds(3600))
    }

    @Test func anAnnouncementIsFoundAtOnceInAnyOrderAndARepeatIsNoNews() {
        let expected = NearbyPeer(
            id: peer.id, name: peer.advertisement().name, version: "1", run: "0000000000000001",
            info: .init(),
            endpoints: [endpoint("10.0.0.2", 21421)], interfaces: [ip("10.0.0.2"): [2]])
        #expect(bench.hear(peer.all.reversed()) == [.found(expected)])
        #expect(bench.wait(.seconds(5)) + bench.hear(peer.all) + bench.wait(.seconds(5)) == [])
    }

    @Test func whatIsMissingIsAskedFor() {
        let asked = { bench.wait(.milliseconds(1200)).queries.first?.questions.map(\.type) }
        #expect(bench.hear([peer.pointer]) == [])
        #expect(asked() == [.srv, .txt])
        #expect(bench.hear([peer.service]).events == [])
        #expect(asked() == [.txt, .a, .aaaa])
        #expect(bench.hear([peer.txt]).events == [])
        #expect(bench.hear([peer.a]).events == ["found"])
    }

    @Test func anInstanceThatNeverResolvesIsGivenUp() {
        bench.hear([peer.pointer])
        #expect(bench.wait(.seconds(15)).queries.count == 4)
        #expect(bench.wait(.seconds(600)) == [])
    }

    static func instance(_ text: String) -> [DNSRecord] {
        [Sample(2).service, Sample(2).txt].map { unique(name(text), $0.content) } + [Sample(2).a]
    }

    static let notPeers: [[DNSRecord]] = [
        Sample(1).all, instance("printer._peerd._tcp.local"), instance("\(Sample(2).id)._other._tcp.local"),
        instance("\(Sample(2).id)._peerd._udp.local"),
        [Sample(2).service, unique(Sample(2).instance, text("_n=x")), Sample(2).a],
    ]

    @Test(arguments: notPeers)
    func theseAreNotPeers(records: [DNSRecord]) {
        #expect(bench.hear(records).events == [])
    }

    @Test(arguments: ["127.0.0.1", "::1", "0.0.0.0", "::", "224.0.0.251", "ff02::fb", "255.255.255.255"])
    func theseAreNeverEndpoints(address: String) {
        let found = bench.hear(peer.all + [peer.record(for: address)]).lastPeer
        #expect(found?.endpoints == [endpoint("10.0.0.2", 21421)])
    }

    @Test func responsesFromOtherPortsAndKnownAnswersAreNotBelieved() {
        #expect(
            bench.hear(DNSMessage(flags: .response, answers: peer.all), from: endpoint("10.0.0.2", 53)) == [])
        #expect(bench.hear(DNSMessage(answers: peer.all)) == [])
    }

    @Test func theNewestTextWinsAndIsSalvaged() {
        bench.hear(peer.all)
        let actions = bench.hear([
            unique(peer.instance, text("_V=9", "_n=a\nb", "_x=1", "flag", "k=1", "K=2"))
        ])
        #expect(actions.events == ["changed"])
        #expect(
            actions.lastPeer?.version == "9" && actions.lastPeer?.name == nil && actions.lastPeer?.run == nil)
        #expect(actions.lastPeer?.info.pairs.map(\.text) == ["k=1"])
    }

    @Test func endpointsAreMergedBestFirstAndLeaveWithTheirInterface() {
        let kept = [interface(1, "127.0.0.1", isLoopback: true), interface(2, "10.0.0.1")]
        let bench = Bench(kept + [interface(3, "fe80::1")])
        bench.hear(peer.all + ["fe80::2", "2001:db8::2"].map(peer.record))
        bench.hear(peer.all + [peer.record(for: "fe80::2")], on: .init(interface: 3, family: .v6))
        let merged = bench.hear(
            peer.all + [peer.record(for: "127.0.0.1")], on: .init(interface: 1, family: .v4))
        let expected = [
            ("127.0.0.1", 0), ("10.0.0.2", 0), ("2001:db8::2", 0), ("fe80::2", 2), ("fe80::2", 3),
        ]
        .map { endpoint($0, 21421, scope: $1) }
        #expect(merged.lastPeer?.endpoints == expected)
        #expect(bench.mdns.setInterfaces(kept, now: bench.now).lastPeer?.endpoints == expected.dropLast())
        #expect(bench.mdns.setInterfaces([], now: bench.now) == [.lost(peer.id)])
        #expect(bench.mdns.deadline == nil)
    }

    @Test func aFlushSparesAddressesOfTheLastSecondAndOfTheOtherFamily() {
        bench.hear(peer.all + [peer.record(for: "fe80::2")])
        bench.wait(.seconds(2))
        bench.hear([peer.record(for: "10.0.0.3")])
        bench.wait(.milliseconds(500))
        bench.hear([peer.record(for: "10.0.0.4")])
        let actions = bench.wait(.seconds(5))
        #expect(actions.events == ["changed"])
        #expect(actions.lastPeer?.endpoints.map(\.address) == ["10.0.0.3", "10.0.0.4", "fe80::2"].map(ip))
    }

    @Test(arguments: [(false, ["lost"]), (true, [])])
    func aGoodbyeTakesASecondAndCanBeUndone(isUndone: Bool, events: [String]) {
        bench.hear(peer.all)
        #expect(bench.hear(peer.all.map { $0.lasting(atMost: 0) }) + bench.wait(.milliseconds(999)) == [])
        if isUndone { #expect(bench.hear(peer.all) == []) }
        #expect(bench.wait(.milliseconds(1)).events == events)
        #expect(bench.wait(.seconds(60)) == [])
    }

    @Test func recordsAreRefreshedFourTimesBeforeTheyExpire() {
        bench.hear(peer.all)
        #expect(bench.wait(.milliseconds(95_999)) == [])
        for _ in 0..<4 {
            #expect(bench.wait(.milliseconds(2401)).queries.map { $0.questions.map(\.type) } == [[.srv, .a]])
            #expect(bench.wait(.milliseconds(3599)) == [])
        }
        #expect(bench.wait(.milliseconds(1)) == [.lost(peer.id)])
    }

    @Test func reconfirmingAgainNeitherExtendsNorAddsTraffic() {
        let runs = [false, true].map { repeats in
            let bench = Bench()
            bench.hear(peer.all)
            return (0..<90).flatMap { step in
                (step == 0 || repeats ? bench.mdns.reconfirm(peer.id, now: bench.now) : [])
                    + bench.wait(.milliseconds(100))
            }
        }
        #expect(runs.map(\.events) == [["lost"], ["lost"]])
        #expect(runs.map(\.queries.count) == [7, 7])
    }

    @Test func anAnswerEndsAReconfirmation() {
        bench.hear(peer.all)
        #expect(bench.mdns.reconfirm(peer.id, now: bench.now).queries.count == 1)
        #expect(bench.hear([peer.service]) + bench.wait(.seconds(60)) == [])
    }

    @Test func droppingAndTurningOffLoseAtOnce() {
        bench.hear(peer.all + Sample(3).all)
        #expect(bench.mdns.drop(peer.id, now: bench.now) == [.lost(peer.id)])
        #expect(bench.mdns.drop(peer.id, now: bench.now) == [])
        #expect(bench.mdns.browse(false, now: bench.now) == [.lost(Sample(3).id)])
        #expect(bench.hear(peer.all) == [] && bench.mdns.deadline == nil)
    }

    @Test(arguments: [([2], [2], 0), ([2], [3], 1), ([3], [2], 1)])
    func anothersQueryStandsInUnlessItHidesWhatWeLack(first: [Int], second: [Int], queries: Int) {
        bench.hear(peer.all)
        let ours = bench.mdns.setInterfaces([interface(2, "10.0.0.1", "10.0.0.11")], now: bench.now).queries
        #expect(ours.map(\.answers) == [[bench.own.pointer, peer.pointer]])
        bench.wait(.milliseconds(900))
        bench.ask(peerdType, .ptr, knowing: first.map { Sample($0).pointer }, flags: .truncated)
        bench.hear(DNSMessage(answers: second.map { Sample($0).pointer }))
        #expect(bench.wait(.seconds(1)).queries.count == queries)
    }

    @Test func aFloodNeitherEvictsKnownPeersNorShutsOutNewOnes() {
        #expect(
            (2...1001).flatMap { bench.hear(Sample($0).all) }.events == Array(repeating: "found", count: 1000)
        )
        let flood = (10_000..<14_000).flatMap { bench.hear(Sample($0).all) }
        let lost = flood.compactMap { if case .lost(let id) = $0 { id } else { nil } }
        #expect(1000 + 4000 - lost.count == 2048)
        #expect(lost.allSatisfy { $0 >= Sample(10_000).id })
        #expect(bench.hear(Sample(2000).all).lastPeer?.id == Sample(2000).id)
    }

    @Test func overlappingScansListBothTransportsWithoutBrowsing() throws {
        let (bench, service) = (Bench(browsing: false), try ServiceType("foo"))
        let asked = bench.mdns.startScan(service: service, now: bench.now).queries.flatMap(\.questions)
        #expect(asked.map(\.name) == [name("_foo._tcp.local"), name("_foo._udp.local")])
        _ = bench.mdns.startScan(service: service, now: bench.now)
        let target = DNSRecord.Content.service(priority: 0, weight: 0, port: 9, host: name("box.local"))
        let (tcp, udp) = (asked[0].name.child("Den v1.2"), asked[1].name.child("b"))
        let records = [
            unique(tcp, target), unique(tcp, text("a=1", "flag")), unique(udp, target), unique(udp, text("")),
        ]
        #expect(bench.hear(records + [unique(name("box.local"), .address(ip("fe80::9")))]).events == [])
        _ = bench.mdns.stopScan(service: service, now: bench.now)
        let expected = [("Den v1.2", "_foo._tcp", ["a=1", "flag"]), ("b", "_foo._udp", [])].map {
            ServiceInstance(
                instance: $0, type: $1, host: "box.local", port: 9,
                endpoints: [endpoint("fe80::9", 9, scope: 2)],
                txt: $2.map { Array($0.utf8) })
        }
        #expect(bench.mdns.scanResults(service: service) == expected)
        _ = bench.mdns.stopScan(service: service, now: bench.now)
        #expect(bench.mdns.scanResults(service: service) == [] && bench.mdns.deadline == nil)
    }

    @Test func timersComeOutInOrder() {
        var (random, timers) = (SeededRandom(seed: 1), InstanceTimers())
        let instances = (0..<40).map { _ in CachedInstance(name: .local, now: .zero) }
        var dues: [Int: Instant] = [:]
        for _ in 0..<2000 {
            let index = Int.random(in: instances.indices, using: &random)
            dues[index] = random.next() % 3 == 0 ? nil : Instant(microseconds: Int64(random.next() % 1000))
            timers.set(dues[index], for: instances[index])
            #expect(timers.first?.due == dues.values.min())
        }
    }
}
