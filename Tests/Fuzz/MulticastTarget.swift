import Model

@testable import Discovery

/// Packets, time and changes of setting, fed to a `MulticastDNS` that advertises, browses and scans.
struct MulticastTarget: FuzzTarget {
    private enum Action: UInt8, CaseIterable {
        case packet, wait, interfaces, advertise, browse, reconfirm, drop, refresh
    }

    static let name = "mdns"
    static var words: [[UInt8]] { DNSTarget.words }
    private static let (own, other) = (DNSSample(1), DNSSample(2))
    private static let maxWakeUps = 24

    private let mdns = MulticastDNS(service: .standard, ownID: own.id, seed: 1)
    private var now = Instant.zero
    private var nearby: Set<PeerID> = []

    static func seeds() throws -> [[UInt8]] {
        let packets = try other.responses() + own.responses() + own.queries() + other.queries()
        let announcement = Step(Action.packet, 0, packets[0])
        return packets.flatMap { packet in
            [0, 1, 6].map { [Step(Action.wait, 12), Step(Action.packet, $0, packet), Step(Action.wait, 10)] }
        }.map(\.encoded)
            + Action.allCases.map {
                [announcement, Step($0, 1), Step(Action.wait, 18), announcement].encoded
            }
            + [try own.queries().suffix(2).map { Step(Action.packet, 0, $0) }.encoded]
    }

    static func run(_ input: [UInt8]) throws {
        var target = MulticastTarget()
        try target.run(Step.all(in: input).prefix(32))
    }

    private mutating func run(_ steps: ArraySlice<Step>) throws {
        for action in [Action.interfaces, .advertise, .browse] { try take(Step(action)) }
        inspect(mdns.startScan(service: .standard, now: now))
        for step in steps { try take(step) }
        for instance in mdns.scanResults(service: .standard) {
            check(instance.endpoints.count <= [Endpoint].maxPerInstance, "endpoints are bounded")
        }
        inspect(mdns.browse(false, now: now))
        check(nearby.isEmpty, "every peer is lost once browsing stops")
    }

    private mutating func take(_ step: Step) throws {
        switch step.action(Action.self) {
        case .packet:
            let address = (step.flag(3) ? Self.own : Self.other).addresses[step.flag(1) ? 1 : 0]
            let source = Endpoint(address: address, port: step.flag(0) ? 40000 : DNSMessage.port)
            let path = MulticastPath(interface: step.flag(2) ? 3 : 2, family: address.family)
            inspect(mdns.receive(step.payload, from: source, on: path, now: now))
        case .wait: wait(until: now + .milliseconds(1 << (step.argument % 24)))
        case .interfaces:
            let addresses = Self.own.addresses.dropLast(step.flag(1) ? 1 : 0).map {
                NetworkInterface.Address(ip: $0, prefixBits: 16)
            }
            let interfaces = (step.flag(0) ? [3] : [2, 3]).map {
                NetworkInterface(
                    index: $0, name: "if\($0)", isLoopback: step.flag(2), canMulticast: true,
                    addresses: addresses)
            }
            inspect(mdns.setInterfaces(interfaces, now: now))
        case .advertise:
            let advertisement = try Self.own.advertisement(run: UInt64(step.argument))
            inspect(mdns.advertise(step.flag(0) ? nil : advertisement, now: now))
        case .browse: inspect(mdns.browse(!step.flag(0), now: now))
        case .reconfirm: inspect(mdns.reconfirm(Self.other.id, now: now))
        case .drop: inspect(mdns.drop(Self.other.id, now: now))
        case .refresh: inspect(mdns.refresh(now: now))
        }
    }

    /// The last wake-up comes late, as after a suspend.
    private mutating func wait(until end: Instant) {
        for wakeUp in 1...Self.maxWakeUps {
            guard let deadline = mdns.deadline, deadline <= end else { break }
            now = wakeUp == Self.maxWakeUps ? end : max(now, deadline)
            inspect(mdns.timerFired(now: now))
            check(mdns.deadline.map { $0 > now } ?? true, "a timer that has fired is not due again")
        }
        now = end
    }

    private mutating func inspect(_ actions: [MulticastDNS.Action]) {
        for action in actions {
            switch action {
            case .multicast(let packet, _), .unicast(let packet, _, _): Self.inspect(sent: packet)
            case .found(let peer):
                check(peer.id != Self.own.id && nearby.insert(peer.id).inserted, "a peer is found once")
                check(!peer.endpoints.isEmpty, "a peer has an endpoint")
            case .changed(let peer):
                check(nearby.contains(peer.id), "only a peer that was found changes")
                check(!peer.endpoints.isEmpty, "a peer has an endpoint")
            case .lost(let id): check(nearby.remove(id) != nil, "only a peer that was found is lost")
            default: break
            }
        }
    }

    private static func inspect(sent packet: [UInt8]) {
        check(packet.count <= PacketWriter.maxBytes, "a packet fits a frame")
        let counts = DNSMessage(packet: packet).map {
            [$0.questions.count, $0.answers.count, $0.authorities.count, $0.additionals.count]
        }
        let stated = stride(from: 4, to: 12, by: 2).map { Int(packet[$0]) << 8 | Int(packet[$0 + 1]) }
        check(counts == stated, "all that we send can be read")
    }
}
