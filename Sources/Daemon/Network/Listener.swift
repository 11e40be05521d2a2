import Glibc
import Linux
import Model
import Systemd

/// Our port, for TCP and UDP alike.
final class Listener {
    private static let datagramsPerTurn = 256

    var onDatagram: (([UInt8]) -> Void)?

    private let node: Node
    private let greeter: Greeter
    /// By interface index where `Interface=` confines us; otherwise one, under nil, for all.
    private var acceptors: [Int?: (tcp: Acceptor, udp: UDPSocket, watch: Watch)] = [:]
    private lazy var retry = Timer(on: node.loop) { [unowned self] in refresh() }

    /// Sets `node.port`.
    init(node: Node, greeter: Greeter) throws {
        (self.node, self.greeter) = (node, greeter)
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

    func close() {
        acceptors = [:]
        greeter.dropAll()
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
        greeter.greet(carrier, from: .ip(remote))
    }
}
