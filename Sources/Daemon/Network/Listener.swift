import Glibc
import Linux
import Model
import Systemd

/// Our port, for TCP and UDP alike.
final class Listener {
    private struct Sockets {
        let tcp: FileDescriptor
        let udp: UDPSocket
        let acceptor: Acceptor
        let watch: Watch
    }

    private static let datagramsPerTurn = 256

    var onDatagram: (([UInt8]) -> Void)?
    /// What comes in on these is answered through the same interface, whatever the routing table prefers.
    var forcedInterfaces: Set<Int> = [] {
        didSet { if forcedInterfaces != oldValue, !sockets.isEmpty { refresh() } }
    }

    private let node: Node
    private let greeter: Greeter
    /// By interface index where `Interface=` confines us; otherwise one, under nil, for all, and one for each of
    /// `forcedInterfaces`.
    private var sockets: [Int?: Sockets] = [:]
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
            sockets = [:]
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
        try? (sockets[interface] ?? sockets[nil])?.udp.send(packet, to: endpoint)
    }

    func close() {
        sockets = [:]
        greeter.dropAll()
        retry.fire(at: nil)
    }

    /// An interface that fails does not keep the others from being served.
    private func listen(port: UInt16) throws(SystemError) {
        let indexes = node.interfaces.all.map(\.index)
        let wanted: [Int?] =
            node.settings.interfaces.isEmpty ? [nil] + indexes.filter(forcedInterfaces.contains) : indexes
        // A socket for all interfaces cannot be opened beside those that `Interface=` had us open.
        if wanted.contains(nil), sockets[nil] == nil { sockets = [:] }
        sockets = sockets.filter { wanted.contains($0.key) }
        node.port = port == 0 ? try Self.freePort() : port
        var failure: SystemError?
        for interface in wanted where sockets[interface] == nil {
            do {
                sockets[interface] = try open(on: interface)
            } catch {
                guard interface != nil else { throw error }
                failure = failure ?? error
            }
        }
        if let failure { throw failure }
    }

    private func open(on interface: Int?) throws(SystemError) -> Sockets {
        // Only now, so that at the start a port that is taken shows as such.
        let general = sockets[nil]
        try general?.tcp.sharePort()
        try general?.udp.descriptor.sharePort()
        let tcp = try TCPSocket.listen(port: node.port, interface: interface, sharesPort: general != nil)
        let udp = try UDPSocket(port: node.port, interface: interface, sharesPort: general != nil)
        return try Sockets(
            tcp: tcp, udp: udp, acceptor: Acceptor(tcp, node: node) { [unowned self] in greet($0) },
            watch: Watch(udp.descriptor, for: .readable, on: node.loop) { [unowned self] _ in
                receive(from: udp)
            })
    }

    private func receive(from socket: UDPSocket) {
        do {
            for _ in 0..<Self.datagramsPerTurn {
                guard let packet = try socket.receive() else { return }
                onDatagram?(packet)
            }
        } catch {
            node.log(.warning, "\(error)")
        }
    }

    /// One that is free for TCP and UDP alike.
    private static func freePort() throws(SystemError) -> UInt16 {
        for _ in 0..<32 {
            guard let port = try TCPSocket.listen(port: 0).localEndpoint?.port else { continue }
            do {
                _ = try UDPSocket(port: port, interface: nil)
                return port
            } catch {
                guard error.code == EADDRINUSE else { throw error }
            }
        }
        throw SystemError("find a free port", code: EADDRINUSE)
    }

    private func greet(_ socket: FileDescriptor) {
        // It has none if it has been reset already.
        guard let remote = socket.remoteEndpoint else { return }
        do {
            greeter.greet(
                try TCPCarrier(accepted: socket, from: remote.address, node: node), from: .ip(remote))
        } catch {
            node.log(.warning, "cannot take a link from \(node.text(.ip(remote))): \(error)")
        }
    }
}
