import Model
import Testing

@testable import Discovery

/// Peers whose interfaces are all on one link, with a clock that jumps from event to event.
final class SimulatedLAN {
    final class Host {
        let mdns: MulticastDNS
        let interfaces: [NetworkInterface]
        var events: [Action] = []
        var peers: [PeerID: NearbyPeer] = [:]
        var isPlugged = true

        init(mdns: MulticastDNS, interfaces: [NetworkInterface]) {
            self.mdns = mdns
            self.interfaces = interfaces
        }
    }

    private struct Flight {
        let arrives: Instant
        let packet: [UInt8]
        let source: IPAddress
    }

    var loss = 0.0
    /// If set, a reflector repeats every packet this much later.
    var echoDelay: Duration?
    var sent: [Action] = []
    private(set) var now = Instant.zero
    private var hosts: [Host] = []
    private var flights: [Flight] = []
    private var random: SeededRandom

    init(seed: UInt64 = 1) { random = SeededRandom(seed: seed) }

    @discardableResult
    func start(_ number: Int, run: UInt64 = 1, on interfaces: [NetworkInterface]? = nil) -> Host {
        let sample = Sample(number)
        let host = Host(
            mdns: MulticastDNS(service: .standard, ownID: sample.id, seed: random.next()),
            interfaces: interfaces ?? [interface(2, sample.address)])
        hosts.append(host)
        call(host) { $0.setInterfaces(host.interfaces, now: now) }
        call(host) { $0.advertise(sample.advertisement(run: run), now: now) }
        call(host) { $0.browse(true, now: now) }
        return host
    }

    func kill(_ host: Host) { hosts.removeAll { $0 === host } }

    /// Also checks that each peer's events come in a sensible order.
    func call(_ host: Host, _ body: (MulticastDNS) -> [Action]) {
        for action in body(host.mdns) {
            switch action {
            case .multicast(let packet, let path):
                #expect(packet.count <= PacketWriter.maxBytes)
                sent.append(action)
                if host.isPlugged { launch(packet, from: host, on: path) }
                continue
            case .found(let peer): #expect(host.peers.updateValue(peer, forKey: peer.id) == nil)
            case .changed(let peer):
                let old = host.peers.updateValue(peer, forKey: peer.id)
                #expect(old != nil && old != peer)
            case .lost(let id): #expect(host.peers.removeValue(forKey: id) != nil)
            case .twinSeen, .unicast: break
            }
            host.events.append(action)
        }
        precondition(host.mdns.deadline.map { $0 > now } ?? true, "a deadline that has passed would spin")
    }

    func run(_ duration: Duration) {
        let end = now + duration
        while let next = (flights.map(\.arrives) + hosts.compactMap(\.mdns.deadline)).min(), next <= end {
            now = next
            for host in hosts where host.mdns.deadline == now { call(host) { $0.timerFired(now: now) } }
            let arriving = flights.filter { $0.arrives == now }
            flights.removeAll { $0.arrives == now }
            for flight in arriving { deliver(flight) }
        }
        now = end
    }

    private func launch(_ packet: [UInt8], from host: Host, on path: MulticastPath) {
        let addresses = host.interfaces.first { $0.index == path.interface }!.addresses
        let source = addresses.first { $0.ip.family == path.family }!.ip
        flights.append(Flight(arrives: now + .milliseconds(1), packet: packet, source: source))
        if let echoDelay {
            let reflector = ip(path.family == .v4 ? "10.0.255.1" : "fe80::ffff")
            flights.append(Flight(arrives: now + echoDelay, packet: packet, source: reflector))
        }
    }

    private func deliver(_ flight: Flight) {
        for host in hosts where host.isPlugged {
            for path in host.interfaces.flatMap(MulticastPath.all) where path.family == flight.source.family {
                guard Double.random(in: 0..<1, using: &random) >= loss else { continue }
                let source = Endpoint(address: flight.source, port: 5353, scope: path.interface)
                call(host) { $0.receive(flight.packet, from: source, on: path, now: now) }
            }
        }
    }
}
