import Glibc
import Linux
import Model
import Runtime

/// Our port, for TCP and UDP alike.
package final class Listener {
    /// The port cannot be opened at the daemon's start.
    package struct Failure: Error {
        package let cause: SystemError
    }

    package var onDatagram: (([UInt8]) -> Void)?
    /// What comes in on these is answered through the same interface, whatever the routing table prefers.
    package var forcedInterfaces: Set<Int> = [] {
        didSet { if forcedInterfaces != oldValue, !ports.isEmpty { refresh() } }
    }

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let acceptor: HandshakeAcceptor
    /// By interface index where `Interface=` confines us. Otherwise there is one for all interfaces, under
    /// nil, and one for each of `forcedInterfaces`.
    private var ports: [Int?: any ListeningPort] = [:]
    private lazy var retry = Timer(on: runtime.loop) { [weak self] in self?.refresh() }

    /// Sets `localPeer.port`.
    package init(localPeer: LocalPeer, acceptor: HandshakeAcceptor) throws {
        self.localPeer = localPeer
        self.acceptor = acceptor
        runtime = localPeer.runtime
        let chosen = runtime.settings.port
        do {
            try listen(port: chosen ?? Release.defaultPort)
        } catch {
            guard error.code == EADDRINUSE, chosen == nil else { throw Failure(cause: error) }
            ports = [:]
            try listen(port: 0)
            runtime.health.report(.portTaken(using: localPeer.port))
        }
    }

    /// Call when the settings or the interfaces have changed.
    package func refresh() {
        do {
            try listen(port: localPeer.port)
        } catch {
            runtime.log(.warning, "\(error)")
            retry.fire(after: .seconds(2))
        }
    }

    /// A datagram that cannot be sent is no worse than one that is lost.
    package func send(_ packet: [UInt8], to endpoint: Endpoint, interface: Int?) {
        try? (ports[interface] ?? ports[nil])?.send(packet, to: endpoint)
    }

    package func close() {
        ports = [:]
        acceptor.dropAll()
        retry.fire(at: nil)
    }

    /// An interface that fails does not keep the others from being served.
    private func listen(port: UInt16) throws(SystemError) {
        let indexes = localPeer.interfaces.all.map(\.index)
        let wanted: [Int?] =
            runtime.settings.interfaces.isEmpty ? [nil] + indexes.filter(forcedInterfaces.contains) : indexes
        // A socket for all interfaces cannot be opened beside those that `Interface=` had us open.
        if wanted.contains(nil), ports[nil] == nil { ports = [:] }
        ports = ports.filter { wanted.contains($0.key) }
        localPeer.port = port == 0 ? try localPeer.network.freePort() : port
        var failure: SystemError?
        for interface in wanted where ports[interface] == nil {
            do {
                ports[interface] = try localPeer.network.listen(
                    on: interface, beside: ports[nil], for: localPeer,
                    onCarrier: { [acceptor] in acceptor.accept($0, from: .ip($1)) },
                    onDatagram: { [weak self] in self?.onDatagram?($0) })
            } catch {
                guard interface != nil else { throw error }
                failure = failure ?? error
            }
        }
        if let failure { throw failure }
    }
}
