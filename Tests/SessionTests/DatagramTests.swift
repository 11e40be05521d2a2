import Model
import Session
import Testing

struct ReplayWindowTests {
    @Test(
        arguments: [
            ([1, 1, 3, 2, 2], [true, false, true, true, false]),
            ([1985, 1], [true, true]),
            ([1986, 1], [true, false]),
            ([5, 5 + 2048, 5], [true, true, false]),
            ([.max, .max, .max - 1, 1], [true, false, true, false]),
        ] as [([UInt64], [Bool])])
    func edges(counters: [UInt64], accepted: [Bool]) {
        var window = ReplayWindow()
        #expect(counters.map { window.accept($0) } == accepted)
    }

    @Test(arguments: 0..<10 as Range<UInt64>)
    func itAgreesWithASetOfAllThatWasSeen(seed: UInt64) {
        var (window, random) = (ReplayWindow(), SeededRandom(seed: seed))
        var (seen, highest) = (Set<UInt64>(), UInt64(10_000))
        for step in 0..<3000 {
            let isAhead = step % 20 == 0
            let counter = isAhead ? highest + random.next() % 3000 : highest - random.next() % 2100
            highest = max(highest, counter)
            let isNew = highest - counter <= 1984 && seen.insert(counter).inserted
            let isAccepted = window.accept(counter)
            #expect(isAccepted == isNew, "step \(step)")
        }
    }
}

struct DatagramPathTests {
    var path = DatagramPath()

    mutating func send(at milliseconds: Int) -> (probes: Bool, route: DatagramPath.Route) {
        let now = Instant.zero + .milliseconds(milliseconds)
        return (path.shouldProbe(now: now), path.route(now: now))
    }

    @Test mutating func withoutAnAnswerMessagesWaitBrieflyAndProbesSlowDown() {
        let sends = [0, 59, 60, 299, 300, 2999, 3100, 3999].map { send(at: $0) }
        #expect(sends.map(\.probes) == [true, false, true, true, false, true, false, true])
        #expect(sends.map(\.route) == [.hold, .hold, .hold, .hold, .link, .link, .link, .link])
    }

    @Test mutating func aPathThatStopsAnsweringGivesWayToTheLink() {
        path.answered(now: .zero)
        let sends = [999, 1000, 2999, 3000].map { send(at: $0) }
        #expect(sends.map(\.probes) == [false, true, true, false])
        #expect(sends.map(\.route) == [.datagram, .datagram, .datagram, .link])
    }

    @Test mutating func afterAQuietSpellItIsProvedAgain() {
        path.answered(now: .zero)
        let first = send(at: 60_000)
        path.answered(now: .zero + .milliseconds(60_001))
        let second = send(at: 60_002)
        #expect(first == (true, .hold) && second == (false, .datagram))
    }

    @Test func aSizeProbeIsAsLongAsItSays() {
        let bytes = Datagram.sizeProbe(bytes: 1440).encoded
        #expect(bytes.count == 1440 && Datagram(bytes) == .sizeProbe(bytes: 1440))
    }

    @Test func onlyAWholeDatagramDecodes() {
        for datagram in [Datagram.probe, .answer, .sizeAnswer(bytes: 1440), .message(makeRecord(1).message)] {
            let bytes = datagram.encoded
            #expect(Datagram(bytes) == datagram)
            #expect(bytes.indices.allSatisfy { Datagram(Array(bytes[..<$0])) == nil })
        }
    }
}
