import Model
import Testing

@testable import Discovery

struct MeshTests {
    let lan = SimulatedLAN()

    @Test(arguments: [["10.0.0."], ["fe80::"], ["10.0.0.", "fe80::"]])
    func aNewcomerIsFoundAtOnceAndFindsWithinTheResponseDelay(prefixes: [String]) {
        let link = { (number: Int) in
            var link = interface(2)
            link.addresses = prefixes.map { .init(ip: ip("\($0)\(number)"), prefixBits: 24) }
            return [link]
        }
        let old = lan.start(1, on: link(1))
        lan.run(.seconds(40))
        let new = lan.start(2, on: link(2))
        lan.run(.milliseconds(1))
        #expect(old.peers[Sample(2).id]?.endpoints.count == prefixes.count)
        lan.run(.milliseconds(121))
        #expect(new.events.events == ["found"])
        lan.run(.seconds(10_000))
        #expect(old.events.events == ["found"] && new.events.events == ["found"])
    }

    @Test func aQuickRestartIsAChangeAndStillGetsItsAnswer() {
        let old = lan.start(1)
        lan.run(.seconds(40))
        let first = lan.start(2)
        lan.run(.milliseconds(200))
        lan.call(first) { $0.advertise(nil, now: lan.now) }
        lan.kill(first)
        lan.run(.milliseconds(10))
        let second = lan.start(2, run: 2)
        lan.run(.milliseconds(950))
        #expect(second.events.events == ["found"])
        lan.run(.seconds(60))
        #expect(old.events.events == ["found", "changed"])
        #expect(old.events.lastPeer?.run == Nonce(2).description)
    }

    @Test func lossOfAFifthIsHealedWithinSeconds() {
        let seconds = (0..<200 as Range<UInt64>).map { seed in
            let lan = SimulatedLAN(seed: seed)
            lan.loss = 0.2
            let old = lan.start(1)
            lan.run(.seconds(40))
            let new = lan.start(2)
            return (1...60).first { _ in
                lan.run(.seconds(1))
                return !old.peers.isEmpty && !new.peers.isEmpty
            } ?? .max
        }
        #expect(seconds.count { $0 <= 4 } >= 185)
        #expect(seconds.allSatisfy { $0 <= 18 })
    }

    @Test(arguments: [nil, 5, 700, 1500] as [Int?])
    func twoInterfacesAndAReflectorCauseNoStormOrFlapping(echoMilliseconds: Int?) {
        lan.echoDelay = echoMilliseconds.map { .milliseconds($0) }
        let double = lan.start(1, on: [interface(2, "10.0.0.1"), interface(3, "10.0.1.1")])
        let single = lan.start(2)
        lan.run(.seconds(5))
        #expect(single.peers[Sample(1).id]?.endpoints.count == 2)
        #expect(double.peers[Sample(2).id]?.interfaces.values.first == [2, 3])
        single.events = []
        lan.run(.seconds(1000))
        // The one change is that the peer is heard on the second interface too.
        #expect(single.events == [] && double.events.events == ["found", "changed"])
        #expect(lan.sent.count < 150)
    }

    @Test func aGoodbyeOnSeveralInterfacesIsOneLoss() {
        let bench = Bench([interface(2, "10.0.0.1"), interface(3, "10.1.0.1")])
        let (peer, second) = (Sample(2), MulticastPath(interface: 3, family: .v4))
        bench.hear(peer.all)
        bench.hear([peer.service, peer.txt, peer.record(for: "10.1.0.2")], on: second)
        bench.hear([peer.pointer.lasting(atMost: 0)])
        bench.wait(.milliseconds(1))
        bench.hear([peer.pointer.lasting(atMost: 0)], on: second)
        #expect(bench.wait(.seconds(2)) == [.lost(peer.id)])
    }

    @Test func clonesNoticeEachOtherWithoutAStorm() {
        let first = lan.start(1)
        lan.start(2)
        lan.run(.seconds(40))
        lan.sent = []
        let clone = lan.start(1, run: 2, on: [interface(2, "10.0.0.66")])
        lan.run(.seconds(1000))
        #expect(first.events.contains(.twinSeen(endpoint("10.0.0.66", 21421))))
        #expect(clone.events.contains(.twinSeen(endpoint("10.0.0.1", 21421))))
        #expect(lan.sent.count < 150)
    }

    @Test func aSilentPeerIsFoundAgainWithinAMinuteOfTheMend() {
        let (stayer, leaver) = (lan.start(1), lan.start(2))
        lan.run(.seconds(10_000))
        leaver.isPlugged = false
        lan.call(stayer) { $0.reconfirm(Sample(2).id, now: lan.now) }
        lan.run(.seconds(10))
        #expect(stayer.peers.isEmpty)
        lan.run(.seconds(600))
        leaver.isPlugged = true
        lan.run(.seconds(61))
        #expect(stayer.events.events == ["found", "lost", "found"] && leaver.peers.count == 1)
    }

    @Test func wakingKeepsThoseWhoStayedAndSwapsTheRest() {
        let (sleeper, _, leaver) = (lan.start(1), lan.start(2), lan.start(3))
        lan.run(.seconds(40))
        sleeper.isPlugged = false
        lan.kill(leaver)
        let newcomer = lan.start(4)
        lan.run(.seconds(20))
        (sleeper.isPlugged, sleeper.events) = (true, [])
        lan.call(sleeper) { $0.refresh(now: lan.now) }
        lan.run(.milliseconds(200))
        #expect(sleeper.events.events == ["found"] && newcomer.peers[Sample(1).id] != nil)
        lan.run(.seconds(10))
        #expect(sleeper.events.dropFirst() == [.lost(Sample(3).id)])
    }

    @Test func aMeshSharesItsQueries() {
        let hosts = (1...30).map { lan.start($0) }
        lan.run(.seconds(20))
        #expect(hosts.allSatisfy { $0.peers.count == 29 })
        lan.sent = []
        lan.run(.seconds(200))
        #expect(hosts.allSatisfy { $0.events.count == 29 })
        // Each peer is refreshed twice, by one question or the few that cross on the wire.
        #expect(lan.sent.responses.count < 30 * 2 * 2)
        #expect(lan.sent.queries.count < 30 * 2 * 2)
    }
}
