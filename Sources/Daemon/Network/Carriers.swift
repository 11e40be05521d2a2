import Model

/// Makes the carrier for each kind of address.
struct Carriers {
    /// Set by `BluetoothService`, while it has an adapter.
    var bluetooth: ((BluetoothEndpoint) throws -> any Carrier)?
    /// Set by `Relays`.
    var relay: (([PeerID]) throws -> any Carrier)?

    func dial(_ address: LinkAddress, node: Node) throws -> any Carrier {
        switch address {
        case .ip(let endpoint): return try TCPCarrier(dialling: endpoint, node: node)
        case .bluetooth(let endpoint):
            guard let bluetooth else { throw LinkFailure.noBluetooth }
            return try bluetooth(endpoint)
        case .relay(let path):
            guard let relay else { throw LinkFailure.notRelayed(.unsupported) }
            return try relay(path)
        }
    }
}
