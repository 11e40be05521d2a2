import Model

/// Where a peer has been seen, and so where it may be dialled.
extension Peer {
    /// Leaves room in a dial plan for the other kinds.
    private static let maxEndpoints = 24

    /// Discovery hears it, by mDNS or Bluetooth.
    package var isNearby: Bool { nearby != nil || bluetooth != nil }
    /// It is nearby, or a relay offers it.
    package var isSeen: Bool { isNearby || !routes.isEmpty }

    package var advertisedInfo: DiscoveryInfo? { nearby?.info ?? introduction?.info ?? routes.first?.info }
    var advertisedName: DisplayName? { nearby?.name ?? introduction?.name ?? routes.first?.name }

    /// Best first.
    package var addresses: [LinkAddress] {
        let endpoints = heardEndpoints + profileEndpoints + rememberedEndpoints
        return endpoints.prefix(Self.maxEndpoints).map(LinkAddress.ip)
            + (bluetooth.map { [.bluetooth($0)] } ?? [])
            + routes.map { .relay($0.path) }
    }

    /// Each is also tried as it is routed, since a reflector may have passed the
    /// advertisement on from elsewhere.
    package var heardEndpoints: [Endpoint] {
        (nearby?.endpoints ?? []).flatMap { endpoint in
            forcedEndpoints.filter { $0.address == endpoint.address } + [endpoint]
        }
    }

    /// The address in use, and then those that are advertised. With neither, a route and those
    /// that are remembered.
    package var listedAddresses: [String] {
        let present =
            [activeLink?.address] + (nearby?.endpoints ?? []).map(LinkAddress.ip) + [
                bluetooth.map(LinkAddress.bluetooth)
            ]
        let texts = present.compactMap { $0.map(text) }.withoutRepeats
        return texts.isEmpty ? routes.prefix(1).map { text(.relay($0.path)) } + record.addresses : texts
    }

    package func text(_ address: LinkAddress) -> String { localPeer.text(address) }

    func hasAddress(betterThan kind: LinkAddress.Kind) -> Bool { addresses.contains { $0.kind < kind } }

    private var rememberedEndpoints: [Endpoint] { record.addresses.compactMap(localPeer.interfaces.endpoint) }

    private var profileEndpoints: [Endpoint] {
        guard let profile, profile.port != 0 else { return [] }
        let usable = profile.addresses.filter { !$0.isLoopback && !$0.isMulticast && !$0.isUnspecified }
        return localPeer.interfaces.endpoints(of: usable, port: profile.port)
    }
}
