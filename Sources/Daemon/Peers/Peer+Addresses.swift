import Model

/// Where a peer has been seen, and so where it may be dialled.
extension Peer {
    /// Leaves room in a dial plan for the other kinds.
    private static let maxEndpoints = 24

    /// Discovery hears it, by mDNS or Bluetooth.
    var isNearby: Bool { nearby != nil || bluetooth != nil }
    /// It is nearby, or a relay offers it.
    var isSeen: Bool { isNearby || !routes.isEmpty }

    var advertisedName: DisplayName? { nearby?.name ?? introduction?.name ?? routes.first?.name }
    var advertisedInfo: DiscoveryInfo? { nearby?.info ?? introduction?.info ?? routes.first?.info }

    /// Best first.
    var addresses: [LinkAddress] {
        let remembered = record.addresses.compactMap(node.interfaces.endpoint)
        let endpoints = ((nearby?.endpoints ?? []) + toldEndpoints + remembered).prefix(Self.maxEndpoints)
        return endpoints.map(LinkAddress.ip) + (bluetooth.map { [.bluetooth($0)] } ?? [])
            + routes.map { .relay($0.path) }
    }

    /// Those in its profile. A link-local one may be on any of our links.
    private var toldEndpoints: [Endpoint] {
        guard let profile else { return [] }
        let scopes = node.interfaces.all.filter { !$0.isLoopback }.map(\.index)
        return profile.addresses.filter { !$0.isLoopback && !$0.isMulticast && !$0.isUnspecified }.flatMap {
            address in
            (address.isLinkLocal ? scopes : [0]).map {
                Endpoint(address: address, port: profile.port, scope: $0)
            }
        }
    }
}
