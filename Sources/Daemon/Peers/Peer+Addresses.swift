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
        let endpoints = heardEndpoints + toldEndpoints + rememberedEndpoints
        return endpoints.prefix(Self.maxEndpoints).map(LinkAddress.ip)
            + (bluetooth.map { [.bluetooth($0)] } ?? [])
            + routes.map { .relay($0.path) }
    }

    func hasAddress(betterThan kind: LinkAddress.Kind) -> Bool { addresses.contains { $0.kind < kind } }

    /// Each is also tried as it is routed, since a reflector may have passed the advertisement on from elsewhere.
    var heardEndpoints: [Endpoint] {
        (nearby?.endpoints ?? []).flatMap { endpoint in
            forcedEndpoints.filter { $0.address == endpoint.address } + [endpoint]
        }
    }

    private var rememberedEndpoints: [Endpoint] { record.addresses.compactMap(node.interfaces.endpoint) }

    /// Those in its profile.
    private var toldEndpoints: [Endpoint] {
        guard let profile, profile.port != 0 else { return [] }
        let usable = profile.addresses.filter { !$0.isLoopback && !$0.isMulticast && !$0.isUnspecified }
        return node.interfaces.endpoints(of: usable, port: profile.port)
    }
}
