import Linux
import Model
import Runtime
import Security
import Session

/// Our end of every link: who we are, and the networks that we are on.
package final class LocalPeer {
    package let runtime: Runtime
    package let network: any Network
    package let lingeringSockets: LingeringSockets
    package private(set) var identity: Identity
    /// Tells this start of the daemon from any other that has the same key.
    package private(set) var run: Nonce
    /// What `CertificateFile=` holds, in DER.
    package var certificates: [[UInt8]] = []
    /// Where we really listen.
    package internal(set) var port: UInt16 = 0
    package internal(set) var interfaces = InterfaceTable()
    package var pathMTUs = PathMTUs()
    /// False while the daemon stops or the machine sleeps. No link is made then.
    package var isAwake = true
    /// Totals of all links since the daemon started.
    package internal(set) var bytesSent: Int64 = 0
    package internal(set) var bytesReceived: Int64 = 0
    /// Set if the kernel refused the last link the congestion control that it asked for.
    package internal(set) var congestionFailure: (name: String, cause: SystemError)?
    /// Opens the carrier of a relayed link, which only the layer above can do.
    package var dialRelay: ([PeerID]) -> (any Carrier)? = { _ in nil }
    package var relayName: (PeerID) -> String? = { _ in nil }
    /// What our profile tells this peer of fleets.
    package var fleetClaims: (PeerID) -> FleetClaims = { _ in FleetClaims() }

    /// Set while there is an adapter.
    var dialBluetooth: ((BluetoothEndpoint, LocalPeer) -> any Carrier)?
    var localDrops = LocalDrops()
    private(set) var tls: TLSContext
    private var linkCount = 0

    package init(identity: Identity, network: any Network, runtime: Runtime) throws(SecurityError) {
        self.runtime = runtime
        self.network = network
        lingeringSockets = LingeringSockets(loop: runtime.loop)
        self.identity = identity
        run = runtime.loop.randomNonce()
        tls = try TLSContext(identity: identity)
    }

    package var id: PeerID { identity.id }

    /// Call it only while no link is open.
    package func become(_ identity: Identity, tls: TLSContext) {
        self.identity = identity
        self.tls = tls
        run = runtime.loop.randomNonce()
    }

    /// `192.0.2.2:21421`, `Bluetooth 00:AA:01:00:00:42` or `via bob, carol`.
    package func text(_ address: LinkAddress) -> String {
        switch address {
        case .ip(let endpoint): interfaces.text(endpoint)
        case .bluetooth(let endpoint): "Bluetooth \(endpoint)"
        case .relay: "via " + address.relays.map { relayName($0) ?? $0.short }.joined(separator: ", ")
        }
    }

    /// Like `text`, but with no port.
    package func host(_ address: LinkAddress) -> String {
        address.endpoint?.address.description ?? text(address)
    }

    func nextLinkID() -> LinkID {
        linkCount += 1
        return linkCount
    }

    func dial(_ address: LinkAddress) throws -> any Carrier {
        switch address {
        case .ip(let endpoint):
            if !runtime.settings.interfaces.isEmpty,
                try network.source(toward: endpoint).flatMap(interfaces.owner) == nil
            {
                throw LinkFailure.excluded
            }
            return try network.dial(endpoint, from: self)
        case .bluetooth(let endpoint):
            guard let dialBluetooth else { throw LinkFailure.noBluetooth }
            return dialBluetooth(endpoint, self)
        case .relay(let path):
            guard let carrier = dialRelay(path) else { throw LinkFailure.notRelayed(.peerUnreachable) }
            return carrier
        }
    }
}
