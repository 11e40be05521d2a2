import Discovery
import Glibc
import Links
import Linux
import Model

/// One subnet, on which each pair of hosts has its own troubles.
final class Subnet {
    final class Path {
        /// How many faults cut it now.
        var cuts = 0
        /// How many faults stop its streams now, and leave its datagrams alone.
        var streamStalls = 0
        /// The hosts whose unicast datagrams do not pass.
        var mutedHosts: Set<Int> = []
        var loss = 0.0
        var delay = Duration.milliseconds(1)
        /// Small writes pass and large ones do not, as when an MTU is wrong.
        var losesLargeWrites = false
    }

    let scheduler: Scheduler
    /// The network of each host's present process.
    var hosts: [Int: VirtualNetwork] = [:]
    private var paths: [[Int]: Path] = [:]

    init(scheduler: Scheduler) { self.scheduler = scheduler }

    func path(_ one: Int, _ other: Int) -> Path {
        let key = [min(one, other), max(one, other)]
        let path = paths[key] ?? Path()
        paths[key] = path
        return path
    }

    func host(at address: IPAddress) -> VirtualNetwork? { hosts.values.first { $0.address == address } }

    /// A datagram may be lost, overtaken, doubled, or seconds late.
    func carry(from source: VirtualNetwork, to target: VirtualNetwork, _ deliver: @escaping () -> Void) {
        let path = path(source.host, target.host)
        guard source.loop.isAlive, path.cuts == 0, !scheduler.chance(path.loss) else { return }
        for _ in 0..<(scheduler.chance(path.loss / 4) ? 2 : 1) {
            let lateness = scheduler.chance(path.loss / 4) ? scheduler.seconds(0.1...5) : .zero
            target.loop.post(after: path.delay * scheduler.number(1...3) + lateness, deliver)
        }
    }
}

/// One process's view of the subnet.
final class VirtualNetwork: Network {
    private final class Port: ListeningPort {
        let network: VirtualNetwork
        let onCarrier: (any Carrier, Endpoint) -> Void
        let onDatagram: ([UInt8]) -> Void

        init(
            network: VirtualNetwork, onCarrier: @escaping (any Carrier, Endpoint) -> Void,
            onDatagram: @escaping ([UInt8]) -> Void
        ) {
            self.network = network
            self.onCarrier = onCarrier
            self.onDatagram = onDatagram
        }

        func send(_ packet: [UInt8], to endpoint: Endpoint) {
            guard let target = network.subnet.host(at: endpoint.address),
                case let path = network.subnet.path(network.host, target.host),
                !path.mutedHosts.contains(network.host)
            else { return }
            network.subnet.carry(from: network, to: target) { target.port?.onDatagram(packet) }
        }
    }

    private final class Membership: MulticastMembership {
        let network: VirtualNetwork
        let onPacket: ([UInt8], Endpoint) -> Void

        init(network: VirtualNetwork, onPacket: @escaping ([UInt8], Endpoint) -> Void) {
            self.network = network
            self.onPacket = onPacket
        }

        func send(_ packet: [UInt8], to endpoint: Endpoint?) {
            let source = Endpoint(address: network.address, port: 5353)
            for target in network.subnet.hosts.values
            where target !== network && endpoint?.address ?? target.address == target.address {
                network.subnet.carry(from: network, to: target) {
                    target.membership?.onPacket(packet, source)
                }
            }
        }
    }

    private static let interfaceIndex = 2

    let subnet: Subnet
    let host: Int
    let loop: VirtualLoop
    var address: IPAddress { didSet { loop.post { [self] in onChange?(false) } } }
    /// While it is false, the machine is off, and nothing answers for the process that has ended.
    var isPowered = true
    private(set) var carriers: [VirtualCarrier] = []

    private var onChange: ((Bool) -> Void)?
    private weak var port: Port?
    private weak var membership: Membership?
    private var linkTimeout = Duration.zero

    init(subnet: Subnet, host: Int, address: IPAddress, loop: VirtualLoop) {
        self.subnet = subnet
        self.host = host
        self.address = address
        self.loop = loop
        subnet.hosts[host] = self
    }

    func interfaces() -> [NetworkInterface] {
        [
            NetworkInterface(
                index: Self.interfaceIndex, name: "eth0", isLoopback: false, canMulticast: true,
                addresses: [.init(ip: address, prefixBits: 16)])
        ]
    }

    func monitor(onChange: @escaping (Bool) -> Void) -> AnyObject {
        self.onChange = onChange
        return self
    }

    func outgoingInterface(toward address: IPAddress) -> Int? { Self.interfaceIndex }

    func source(toward endpoint: Endpoint) -> Endpoint? { Endpoint(address: address, port: 0) }

    func resolve(_ host: String, completion: @escaping (Result<[IPAddress], any Error>) -> Void) {
        loop.post { completion(.failure(SystemError("look up \(host)", code: ENOENT))) }
    }

    func freePort() -> UInt16 { Release.defaultPort }

    func dial(_ endpoint: Endpoint, from localPeer: LocalPeer) -> any Carrier {
        let carrier = makeCarrier(port: UInt16(subnet.scheduler.number(32768...60999)))
        carrier.connect(to: endpoint)
        return carrier
    }

    func listen(
        on interface: Int?, beside general: (any ListeningPort)?, for localPeer: LocalPeer,
        onCarrier: @escaping (any Carrier, Endpoint) -> Void, onDatagram: @escaping ([UInt8]) -> Void
    ) -> any ListeningPort {
        let port = Port(network: self, onCarrier: onCarrier, onDatagram: onDatagram)
        self.port = port
        linkTimeout = localPeer.runtime.settings.linkTimeout
        return port
    }

    func join(_ path: MulticastPath, onPacket: @escaping ([UInt8], Endpoint) -> Void)
        -> any MulticastMembership
    {
        let membership = Membership(network: self, onPacket: onPacket)
        self.membership = membership
        return membership
    }

    /// Nil if nothing listens.
    func accept(from remote: Endpoint) -> VirtualCarrier? {
        guard loop.isAlive, port != nil else { return nil }
        let carrier = makeCarrier(port: Release.defaultPort)
        loop.post { [self] in
            if let port { port.onCarrier(carrier, remote) } else { carrier.close(lastBytes: nil) }
        }
        return carrier
    }

    private func makeCarrier(port: UInt16) -> VirtualCarrier {
        let carrier = VirtualCarrier(network: self, port: port, tolerableSilence: linkTimeout - .seconds(1))
        carriers = carriers.filter(\.isOpen) + [carrier]
        return carrier
    }
}
