import Discovery
import Glibc
import Linux
import Model
import Runtime

/// The kernel's networks.
package final class SystemNetwork: Network {
    private let runtime: Runtime
    private let resolver: BackgroundWorker

    package init(runtime: Runtime) {
        self.runtime = runtime
        resolver = BackgroundWorker(loop: runtime.loop)
    }

    package func interfaces() throws(SystemError) -> [NetworkInterface] { try Netlink.interfaces() }

    package func monitor(onChange: @escaping (Bool) -> Void) throws(SystemError) -> AnyObject {
        let monitor = try Netlink.monitor()
        return try runtime.loop.watch(monitor, for: .readable) { _ in onChange(Netlink.drain(monitor)) }
    }

    package func outgoingInterface(toward address: IPAddress) throws(SystemError) -> Int? {
        try Netlink.outgoingInterface(toward: address)
    }

    package func source(toward endpoint: Endpoint) throws(SystemError) -> Endpoint? {
        try TCPSocket.sourceAddress(toward: endpoint)
    }

    package func resolve(_ host: String, completion: @escaping (Result<[IPAddress], any Error>) -> Void) {
        resolver.run({ try Names.addresses(ofHost: host) }, completion: completion)
    }

    package func dial(_ endpoint: Endpoint, from localPeer: LocalPeer) throws -> any Carrier {
        try TCPCarrier(dialling: endpoint, from: localPeer)
    }

    package func freePort() throws(SystemError) -> UInt16 {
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

    package func listen(
        on interface: Int?, beside general: (any ListeningPort)?, for localPeer: LocalPeer,
        onCarrier: @escaping (any Carrier, Endpoint) -> Void, onDatagram: @escaping ([UInt8]) -> Void
    ) throws(SystemError) -> any ListeningPort {
        try SystemPort(
            on: interface, beside: general as? SystemPort, for: localPeer, onCarrier: onCarrier,
            onDatagram: onDatagram)
    }

    package func join(_ path: MulticastPath, onPacket: @escaping ([UInt8], Endpoint) -> Void)
        throws(SystemError) -> any MulticastMembership
    {
        try SystemMembership(path, runtime: runtime, onPacket: onPacket)
    }
}
