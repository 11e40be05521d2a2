import Discovery
import Linux
import Model
import Runtime

/// A listening TCP socket and a UDP socket, on one port.
final class SystemPort: ListeningPort {
    private static let datagramsPerTurn = 256

    private let tcp: FileDescriptor
    private let udp: UDPSocket
    private let acceptor: Acceptor
    private let watch: any Watch

    init(
        on interface: Int?, beside general: SystemPort?, for localPeer: LocalPeer,
        onCarrier: @escaping (any Carrier, Endpoint) -> Void, onDatagram: @escaping ([UInt8]) -> Void
    ) throws(SystemError) {
        let runtime = localPeer.runtime
        // The port is shared only now, so that at the start one that is taken shows as such.
        try general?.tcp.sharePort()
        try general?.udp.descriptor.sharePort()
        tcp = try TCPSocket.listen(port: localPeer.port, interface: interface, sharesPort: general != nil)
        udp = try UDPSocket(port: localPeer.port, interface: interface, sharesPort: general != nil)
        acceptor = try Acceptor(tcp, runtime: runtime) { socket in
            // It has no remote end if it has been reset already.
            guard let remote = socket.remoteEndpoint else { return }
            do {
                onCarrier(try TCPCarrier(accepted: socket, from: remote.address, by: localPeer), remote)
            } catch {
                runtime.log(
                    .warning, "cannot take a link from \(localPeer.interfaces.text(remote)): \(error)")
            }
        }
        watch = try runtime.loop.watch(udp.descriptor, for: .readable) { [udp] _ in
            do {
                for _ in 0..<Self.datagramsPerTurn {
                    guard let packet = try udp.receive() else { return }
                    onDatagram(packet)
                }
            } catch {
                runtime.log(.warning, "\(error)")
            }
        }
    }

    func send(_ packet: [UInt8], to endpoint: Endpoint) throws(SystemError) {
        try udp.send(packet, to: endpoint)
    }
}

final class SystemMembership: MulticastMembership {
    /// So that a flood on one socket leaves time for the others.
    private static let packetsPerTurn = 64

    private let family: IPAddress.Family
    private let socket: MulticastSocket
    private let watch: any Watch

    init(_ path: MulticastPath, runtime: Runtime, onPacket: @escaping ([UInt8], Endpoint) -> Void)
        throws(SystemError)
    {
        family = path.family
        socket = try MulticastSocket(interface: path.interface, family: path.family)
        watch = try runtime.loop.watch(socket.descriptor, for: .readable) { [socket] _ in
            do {
                for _ in 0..<Self.packetsPerTurn {
                    guard let (packet, source) = try socket.receive() else { return }
                    onPacket(packet, source)
                }
            } catch {
                runtime.log(.warning, "mDNS on interface \(path.interface): \(error)")
            }
        }
    }

    func chooseSource(on interface: NetworkInterface) throws(SystemError) {
        if let source = interface.addresses.first(where: { $0.ip.family == family }) {
            try socket.setSource(source.ip, interface: interface.index)
        }
    }

    func send(_ packet: [UInt8], to endpoint: Endpoint?) throws(SystemError) {
        try socket.send(packet, to: endpoint)
    }
}
