import Discovery
import Linux
import Model
import Systemd

/// Gives mDNS its sockets and its timer.
final class DiscoveryService {
    enum Sighting {
        case nearby(NearbyPeer)
        case lost(PeerID)
        case twin(Endpoint)
    }

    /// So that a flood on one socket leaves time for the others.
    private static let packetsPerTurn = 64

    var onSighting: ((Sighting) -> Void)?
    var onSendFailure: (() -> Void)?

    private let node: Node
    private var mdns: MulticastDNS
    private var sockets: [MulticastPath: (socket: MulticastSocket, watch: Watch)] = [:]
    private var advertisement: Advertisement?
    private var isBrowsing = false
    private var sendFailures: [MulticastPath: SystemError] = [:]
    private lazy var timer = Timer(on: node.loop) { [unowned self] in
        perform(mdns.timerFired(now: node.now))
    }
    private lazy var retry = Timer(on: node.loop) { [unowned self] in interfacesChanged() }

    init(node: Node) {
        self.node = node
        mdns = Self.makeMDNS(node)
    }

    func interfacesChanged() {
        let interfaces = node.interfaces.forDiscovery
        let previous = sockets
        sockets = [:]
        var mtus: [Int: Int] = [:]
        for interface in interfaces {
            var failures: [IPAddress.Family: SystemError] = [:]
            for path in MulticastPath.all(on: interface) {
                do throws(SystemError) {
                    let entry = if let entry = previous[path] { entry } else { try open(path) }
                    if let source = interface.addresses.first(where: { $0.ip.family == path.family }) {
                        try entry.socket.setSource(source.ip, interface: path.interface)
                    }
                    sockets[path] = entry
                    mtus[path.interface] = entry.socket.mtu(ofInterface: interface.name)
                } catch {
                    failures[path.family] = error
                }
            }
            guard let failure = failures[.v4] ?? failures[.v6] else {
                node.health.clear(.discoveryFailed, about: interface.name)
                continue
            }
            let isPartial = failures.count < MulticastPath.all(on: interface).count
            node.health.raise(
                .discoveryFailed(on: interface.name, only: isPartial ? failures.keys.first : nil, failure),
                lifetime: .seconds(10))
            retry.fire(after: .seconds(5))
        }
        sendFailures = sendFailures.filter { sockets[$0.key] != nil }
        let usable = interfaces.filter { interface in
            sockets.keys.contains { $0.interface == interface.index }
        }
        perform(mdns.setInterfaces(usable, mtus: mtus, now: node.now))
    }

    /// Advertises and browses as the settings say, or does neither.
    func update(isActive: Bool) {
        let settings = node.settings
        let wanted =
            isActive && settings.advertises
            ? Advertisement(
                id: node.id, name: settings.name, port: node.port, run: node.run, info: settings.info) : nil
        if wanted != advertisement {
            advertisement = wanted
            perform(mdns.advertise(wanted, now: node.now))
        }
        if isBrowsing != (isActive && settings.browses) {
            isBrowsing.toggle()
            perform(mdns.browse(isBrowsing, now: node.now))
        }
    }

    /// The peer may be gone: it stops being nearby unless it answers soon.
    func reconfirm(_ id: PeerID) { perform(mdns.reconfirm(id, now: node.now)) }

    func drop(_ id: PeerID) { perform(mdns.drop(id, now: node.now)) }

    /// Starts again under `node.id`. Only while it neither advertises nor browses.
    func identityChanged() { mdns = Self.makeMDNS(node) }

    func scan(_ service: ServiceType) -> (results: () -> [ServiceInstance], stop: () -> Void) {
        let mdns = mdns
        perform(mdns.startScan(service: service, now: node.now))
        return (
            { mdns.scanResults(service: service) },
            { [self] in perform(mdns.stopScan(service: service, now: node.now)) }
        )
    }

    /// Announces and asks afresh.
    func refresh() { perform(mdns.refresh(now: node.now)) }

    func lastHeard(on interface: Int) -> Instant? { mdns.lastHeard(on: interface) }

    /// Why nothing at all can be multicast there, if that is so.
    func sendFailure(on interface: Int) -> SystemError? {
        let paths = sockets.keys.filter { $0.interface == interface }
        return paths.allSatisfy { sendFailures[$0] != nil } ? paths.first.flatMap { sendFailures[$0] } : nil
    }

    private static func makeMDNS(_ node: Node) -> MulticastDNS {
        MulticastDNS(service: node.settings.service, ownID: node.id, seed: .random(in: 0 ... .max))
    }

    private func open(_ path: MulticastPath) throws(SystemError) -> (socket: MulticastSocket, watch: Watch) {
        let socket = try MulticastSocket(interface: path.interface, family: path.family)
        let watch = try Watch(socket.descriptor, for: .readable, on: node.loop) { [unowned self] _ in
            do {
                for _ in 0..<Self.packetsPerTurn {
                    guard let (packet, source) = try socket.receive() else { return }
                    perform(mdns.receive(packet, from: source, on: path, now: node.now))
                }
            } catch {
                node.log(.warning, "mDNS on interface \(path.interface): \(error)")
            }
        }
        return (socket, watch)
    }

    private func perform(_ actions: [MulticastDNS.Action]) {
        for action in actions {
            switch action {
            case .multicast(let packet, let path): send(packet, to: nil, on: path)
            case .unicast(let packet, let endpoint, let path): send(packet, to: endpoint, on: path)
            case .found(let peer), .changed(let peer): report(.nearby(peer))
            case .lost(let id): report(.lost(id))
            case .twinSeen(let endpoint): report(.twin(endpoint))
            }
        }
        timer.fire(noLaterThan: mdns.deadline)
    }

    private func report(_ sighting: Sighting) { node.loop.afterThisEvent { [self] in onSighting?(sighting) } }

    /// A packet that cannot be sent is no worse than one that is lost, and mDNS repeats itself.
    private func send(_ packet: [UInt8], to endpoint: Endpoint?, on path: MulticastPath) {
        do {
            try sockets[path]?.socket.send(packet, to: endpoint)
            if endpoint == nil { sendFailures[path] = nil }
        } catch {
            if endpoint == nil, sendFailures.updateValue(error, forKey: path) == nil { onSendFailure?() }
            node.log(.debug, "mDNS on interface \(path.interface): \(error)")
        }
    }
}
