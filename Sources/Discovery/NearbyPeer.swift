import Model

/// What a peer advertises. A hint only: anyone on the link can advertise anything.
package struct NearbyPeer: Hashable, Sendable {
    package let id: PeerID
    /// Nil if `_n` is missing or invalid.
    package let name: DisplayName?
    /// `_v` as seen.
    package let version: String
    /// `_r` as seen.
    package let run: String?
    package let info: DiscoveryInfo
    /// From all interfaces, best first. Never empty.
    package let endpoints: [Endpoint]
    /// The indexes of the interfaces on which each address was heard, in rising order.
    package let interfaces: [IPAddress: [Int]]

    package init(
        id: PeerID, name: DisplayName?, version: String, run: String?, info: DiscoveryInfo,
        endpoints: [Endpoint], interfaces: [IPAddress: [Int]]
    ) {
        self.id = id
        self.name = name
        self.version = version
        self.run = run
        self.info = info
        self.endpoints = endpoints
        self.interfaces = interfaces
    }
}
