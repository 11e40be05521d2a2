import Model
import Session
import Testing

/// The datagrams between the two sides of a pair, with a repeater at each end, as the daemon drives them.
final class Air {
    var loss = 0.0
    var delays = Duration.milliseconds(10)...(.milliseconds(10))
    var repeats = 0.0
    /// When each of the leader's datagrams was sent.
    private(set) var sendTimes: [Instant] = []

    private let pair: Pair
    private var random: SeededRandom
    private var newest: [(link: LinkID, repeater: Repeater)?] = [nil, nil]
    private var inFlight: [(due: Instant, link: LinkID, side: Int, bytes: [UInt8])] = []

    init(_ pair: Pair, seed: UInt64 = 1) {
        self.pair = pair
        random = SeededRandom(seed: seed)
    }

    /// Moves the clock on in steps of 5 ms.
    func run(for duration: Duration, each: () -> Void = {}) {
        let end = pair.now + duration
        while pair.now < end {
            pair.jump(to: pair.now + .milliseconds(5))
            deliver()
            each()
            pair.settle()
            for side in 0...1 { send(from: side) }
        }
    }

    private func deliver() {
        let due = inFlight.filter { $0.due <= pair.now }
        inFlight.removeAll { $0.due <= pair.now }
        for datagram in due {
            guard let (link, repeater) = newest[datagram.side], link == datagram.link else { continue }
            guard case .copies(let packet)? = Datagram(datagram.bytes) else {
                Issue.record("a packet does not decode")
                continue
            }
            let side = pair.sides[datagram.side]
            repeater.heard(packet, now: pair.now)
            side.record(side.session.receive(packet))
            side.session.notifyChannels()
        }
    }

    private func send(from index: Int) {
        let session = pair.sides[index].session
        if let link = session.activeLink, link != newest[index]?.link, let multiplexer = session.multiplexer {
            newest[index] = (link, Repeater(multiplexer, after: newest[index]?.repeater))
        }
        guard let (link, repeater) = newest[index] else { return }
        if let end = pair.openEnds.first(where: { $0.id == link && $0.side.session === session }) {
            _ = repeater.linkWrote(endOffset: end.writtenBytes, now: pair.now)
            if let deadline = repeater.lookDeadline, deadline <= pair.now {
                let arrived = end.writtenBytes - Int64(end.other?.inbound.count ?? 0)
                repeater.look(
                    at: LinkProgress(
                        arrivedBytes: arrived, roundTrip: .milliseconds(20), sentPackets: 0, lostPackets: 0),
                    now: pair.now)
            }
        } else {
            repeater.linkLost()
        }
        for packet in repeater.packets(room: 1200, now: pair.now) {
            if index == 0 { sendTimes.append(pair.now) }
            for _ in 0..<(chance(repeats) ? 2 : 1) where !chance(loss) {
                let delay = Int64.random(
                    in: delays.lowerBound.inMicroseconds...delays.upperBound.inMicroseconds, using: &random)
                inFlight.append(
                    (pair.now + .microseconds(delay), link, 1 - index, Datagram.copies(packet).encoded))
            }
        }
        session.notifyChannels()
    }

    private func chance(_ probability: Double) -> Bool {
        Double.random(in: 0..<1, using: &random) < probability
    }
}
