import Model

@testable import Discovery

typealias Action = MulticastDNS.Action

let peerdType = DNSName(service: .standard)
let v4Path = MulticastPath(interface: 2, family: .v4)

func ip(_ text: String) -> IPAddress { IPAddress(text)! }

func name(_ text: String) -> DNSName {
    text.split(separator: ".").reversed().reduce(DNSName(wire: [])) { $0.child(String($1)) }
}

func endpoint(_ address: String, _ port: UInt16 = 5353, scope: Int = 0) -> Endpoint {
    Endpoint(address: ip(address), port: port, scope: scope)
}

func interface(_ index: Int, _ addresses: String..., isLoopback: Bool = false) -> NetworkInterface {
    NetworkInterface(
        index: index, name: "if\(index)", isLoopback: isLoopback, canMulticast: true,
        addresses: addresses.map { .init(ip: ip($0), prefixBits: $0.contains(":") ? 64 : 16) })
}

func text(_ strings: String...) -> DNSRecord.Content {
    .text(strings.flatMap { [UInt8($0.utf8.count)] + $0.utf8 })
}

/// The peer with this number, and its records as another implementation might send them.
struct Sample {
    let number: Int

    init(_ number: Int) { self.number = number }

    var id: PeerID {
        PeerID(bytes: [UInt8(number >> 8), UInt8(number & 255)] + repeatElement(7, count: 30))!
    }
    var address: String { "10.0.\(number >> 8).\(number & 255)" }
    var instance: DNSName { peerdType.child(id.description) }
    var host: DNSName { DNSName.local.child(id.description) }

    var pointer: DNSRecord { DNSRecord(name: peerdType, content: .pointer(instance), ttlSeconds: 4500) }
    var service: DNSRecord { unique(instance, .service(priority: 0, weight: 0, port: 21421, host: host)) }
    var txt: DNSRecord {
        unique(instance, text("_v=1", "_n=peer\(number)", "_r=0000000000000001"), ttl: 4500)
    }
    var a: DNSRecord { record(for: address) }
    var all: [DNSRecord] { [pointer, service, txt, a] }

    func record(for address: String) -> DNSRecord { unique(host, .address(ip(address))) }

    func advertisement(run: UInt64 = 1, info: [String] = []) -> Advertisement {
        Advertisement(
            id: id, name: try! DisplayName("peer\(number)"), port: 21421, run: Nonce(run),
            info: DiscoveryInfo(salvaging: info))
    }
}

func unique(_ name: DNSName, _ content: DNSRecord.Content, ttl: UInt32 = 120) -> DNSRecord {
    DNSRecord(name: name, content: content, ttlSeconds: ttl, flushesCache: true)
}

extension DNSMessage {
    var isResponse: Bool { flags.contains(.response) }

    /// Nil if it does not fit one packet.
    var packet: [UInt8]? {
        var writer = PacketWriter(flags: flags, id: id)
        let fits =
            questions.allSatisfy { writer.add($0) } && answers.allSatisfy { writer.add($0, to: .answer) }
            && authorities.allSatisfy { writer.add($0, to: .authority) }
            && additionals.allSatisfy { writer.add($0, to: .additional) }
        return fits ? writer.packet : nil
    }
}

extension [Action] {
    var multicasts: [DNSMessage] {
        compactMap { if case .multicast(let packet, _) = $0 { DNSMessage(packet: packet) } else { nil } }
    }
    var responses: [DNSMessage] { multicasts.filter(\.isResponse) }
    var queries: [DNSMessage] { multicasts.filter { !$0.isResponse } }

    /// One word for each action that is not a packet.
    var events: [String] {
        compactMap {
            switch $0 {
            case .found: "found"
            case .changed: "changed"
            case .lost: "lost"
            case .twinSeen: "twin"
            case .multicast, .unicast: nil
            }
        }
    }

    var lastPeer: NearbyPeer? {
        for action in reversed() {
            switch action {
            case .found(let peer), .changed(let peer): return peer
            default: continue
            }
        }
        return nil
    }
}

/// Peer 1 alone, fed by the test, with its announcements and first queries behind it.
final class Bench {
    let own = Sample(1)
    let mdns = MulticastDNS(service: .standard, ownID: Sample(1).id, seed: 1)
    private(set) var now = Instant.zero

    init(_ interfaces: [NetworkInterface] = [interface(2, "10.0.0.1")], browsing: Bool = true) {
        _ = mdns.setInterfaces(interfaces, now: now)
        _ = mdns.advertise(own.advertisement(), now: now)
        _ = mdns.browse(browsing, now: now)
        wait(.seconds(10_000))
    }

    @discardableResult
    func wait(_ duration: Duration) -> [Action] {
        let end = now + duration
        var actions: [Action] = []
        while let deadline = mdns.deadline, deadline <= end {
            precondition(deadline > now, "a deadline that has passed would spin the event loop")
            now = deadline
            actions += mdns.timerFired(now: now)
        }
        now = end
        return actions
    }

    @discardableResult
    func hear(_ message: DNSMessage, from: Endpoint = endpoint("10.0.0.9"), on: MulticastPath = v4Path)
        -> [Action]
    {
        mdns.receive(message.packet!, from: from, on: on, now: now)
    }

    @discardableResult
    func hear(_ records: [DNSRecord], on path: MulticastPath = v4Path) -> [Action] {
        hear(DNSMessage(flags: .response, answers: records), on: path)
    }

    @discardableResult
    func ask(_ name: DNSName, _ type: RecordType, knowing: [DNSRecord] = [], flags: DNSMessage.Flags = [])
        -> [Action]
    {
        hear(DNSMessage(flags: flags, questions: [DNSQuestion(name: name, type: type)], answers: knowing))
    }
}
