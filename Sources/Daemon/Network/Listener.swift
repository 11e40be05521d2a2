import Glibc
import Linux
import Model
import Session
import Systemd

/// Our port: accepts links and takes them through their greeting, and passes datagrams in and out.
final class Listener {
    /// Past this, the oldest handshake from the address that has most gives way, so that
    /// connections which never finish cannot shut out real ones.
    private static var maxGreetings: Int { min(192, Process.descriptorLimit / 4) }

    private static let datagramsPerTurn = 256

    var onGreeted: ((GreetedLink) -> Void)?
    var onDatagram: (([UInt8]) -> Void)?

    private let node: Node
    /// By interface index where `Interface=` confines us; otherwise one, under nil, for all.
    private var acceptors: [Int?: (tcp: Acceptor, udp: UDPSocket, watch: Watch)] = [:]
    private var greetings: [LinkID: Greeting] = [:]
    private lazy var retry = Timer(on: node.loop) { [unowned self] in refresh() }

    /// Sets `node.port`.
    init(node: Node) throws {
        self.node = node
        let chosen = node.settings.port
        do {
            try listen(port: chosen ?? Release.defaultPort)
        } catch {
            guard error.code == EADDRINUSE, chosen == nil else {
                throw FatalError("\(error); name another with --port")
            }
            acceptors = [:]
            try listen(port: 0)
            node.health.raise(.portTaken(using: node.port))
        }
    }

    /// Call when the settings or the interfaces have changed.
    func refresh() {
        do {
            try listen(port: node.port)
        } catch {
            node.log(.warning, "\(error)")
            retry.fire(after: .seconds(2))
        }
    }

    /// A datagram that cannot be sent is as one that is lost.
    func send(_ packet: [UInt8], to endpoint: Endpoint, interface: Int?) {
        try? (acceptors[nil] ?? acceptors[interface])?.udp.send(packet, to: endpoint)
    }

    func dropGreetings() { greetings = [:] }

    func close() {
        (acceptors, greetings) = ([:], [:])
        retry.fire(at: nil)
    }

    private func listen(port: UInt16) throws(SystemError) {
        let wanted: [Int?] = node.settings.interfaces.isEmpty ? [nil] : node.interfaces.all.map(\.index)
        acceptors = acceptors.filter { wanted.contains($0.key) }
        node.port = port == 0 ? try Self.freePort() : port
        for interface in wanted where acceptors[interface] == nil {
            let socket = try TCPSocket.listen(port: node.port, interface: interface)
            let udp = try UDPSocket(port: node.port, interface: interface)
            let watch = try Watch(udp.descriptor, for: .readable, on: node.loop) { [unowned self] _ in
                for _ in 0..<Self.datagramsPerTurn {
                    guard let packet = try? udp.receive() else { return }
                    onDatagram?(packet)
                }
            }
            acceptors[interface] = (
                try Acceptor(socket, node: node) { [unowned self] in greet($0) }, udp, watch
            )
        }
    }

    /// One that is free for TCP and UDP alike.
    private static func freePort() throws(SystemError) -> UInt16 {
        for _ in 0..<32 {
            let port = try TCPSocket.listen(port: 0).localEndpoint?.port ?? 0
            if (try? UDPSocket(port: port, interface: nil)) != nil { return port }
        }
        throw SystemError("find a free port", code: EADDRINUSE)
    }

    private func greet(_ socket: FileDescriptor) {
        guard let remote = socket.remoteEndpoint, let carrier = try? TCPCarrier(accepted: socket, node: node)
        else { return }
        greet(carrier, from: .ip(remote))
    }

    /// Takes an incoming link of any kind through its greeting.
    func greet(_ carrier: any Carrier, from remote: LinkAddress) {
        guard let link = try? Link(accepted: carrier, from: remote, node: node) else {
            return carrier.close(lastWords: nil)
        }

        if greetings.count >= Self.maxGreetings {
            let bySource = Dictionary(grouping: greetings.values, by: \.link.remote.source).values
            let ranked = bySource.map { ($0.count, -($0.map(\.link.id).min() ?? 0)) }
            if let worst = ranked.max(by: <) { greetings[-worst.1] = nil }
        }
        greetings[link.id] = Greeting(accepted: link, node: node) { [unowned self, id = link.id] result in
            let peer = greetings.removeValue(forKey: id)?.peer
            switch result {
            case .success(let greeted): onGreeted?(greeted)
            case .failure(let failure):
                node.log(.debug, "a link from \(node.text(remote)) failed: \(failure)")
                guard let peer, case .refused(.incompatibleVersion) = failure else { return }
                let label =
                    "the peer \(peer.short) at \(remote.endpoint?.address.description ?? node.text(remote))"
                node.health.raise(.incompatibleVersion(peer, label: label), lifetime: .seconds(120))
            }
        }
    }
}
