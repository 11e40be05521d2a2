import Model
import Testing

@testable import Discovery

/// Rules of DNS-SD that only another implementation's records exercise.
struct RFC6763Tests {
    let bench = Bench()
    let peer = Sample(2)

    private func service(priority: UInt16, port: UInt16) -> DNSRecord {
        unique(peer.instance, .service(priority: priority, weight: 0, port: port, host: peer.host))
    }

    @Test(arguments: [[1, 2, 3], [3, 2, 1], [2, 1, 3]] as [[UInt16]])
    func theLowestPriorityIsUsed(order: [UInt16]) {
        let withdrawn = service(priority: 0, port: 9).lasting(atMost: 0)
        let records = order.map { service(priority: $0, port: 1000 + $0) } + [withdrawn, peer.txt, peer.a]
        #expect(bench.hear(records).lastPeer?.endpoints.map(\.port) == [1001])
    }

    @Test(arguments: [nil, [], [0]] as [[UInt8]?])
    func aScanTreatsAMissingTextAsAnEmptyOne(data: [UInt8]?) {
        _ = bench.mdns.startScan(service: .standard, now: bench.now)
        bench.hear(
            [peer.pointer, peer.service, peer.a] + (data.map { [unique(peer.instance, .text($0))] } ?? []))
        #expect(bench.wait(.seconds(60)).events == [])
        #expect(bench.mdns.scanResults(service: .standard).map(\.txt) == [[]])
    }

    @Test func onlyTheFirstStringWithAKeyCountsEvenWithoutAValue() {
        _ = bench.mdns.startScan(service: .standard, now: bench.now)
        let strings = ["_v=1", "=x", "", "_N", "_n=late", "flag", "FLAG=1", "k=", "K=2"]
        let data = strings.flatMap { [UInt8($0.utf8.count)] + $0.utf8 }
        let found = bench.hear([peer.service, unique(peer.instance, .text(data)), peer.a]).lastPeer
        #expect(found?.name == nil && found?.info.pairs.map(\.text) == ["k="])
        let scanned = bench.mdns.scanResults(service: .standard).first?.txt
        #expect(scanned == ["_v=1", "_N", "flag", "k="].map { Array($0.utf8) })
        #expect(DiscoveryInfo(salvaging: strings) == found?.info)
    }

    @Test func aBinaryValueHidesALaterOneWithItsKey() {
        let strings: [[UInt8]] = [Array("_v=1".utf8), Array("k=".utf8) + [0xFF], Array("k=2".utf8)]
        #expect(PeerText(strings.flatMap { [UInt8($0.count)] + $0 })?.info.pairs == [])
    }
}
