/// Where a link leads, by whatever carries it.
package enum LinkAddress: Hashable, Sendable {
    /// Best first.
    package enum Kind: Comparable, Sendable { case ip, bluetooth, relay }

    case ip(Endpoint)
    case bluetooth(BluetoothEndpoint)
    /// The relays, nearest first, and then the peer.
    case relay([PeerID])

    package var kind: Kind {
        switch self {
        case .ip: .ip
        case .bluetooth: .bluetooth
        case .relay: .relay
        }
    }

    package var endpoint: Endpoint? { if case .ip(let endpoint) = self { endpoint } else { nil } }

    package var relays: [PeerID] { if case .relay(let path) = self { path.dropLast() } else { [] } }

    /// The same for all the links that come from one machine, or through one neighbour.
    package var source: LinkAddress {
        switch self {
        case .ip(let endpoint): .ip(Endpoint(address: endpoint.address, port: 0))
        case .bluetooth(let it):
            .bluetooth(BluetoothEndpoint(address: it.address, isRandom: it.isRandom, psm: 0))
        case .relay(let path): .relay(Array(path.prefix(1)))
        }
    }
}
