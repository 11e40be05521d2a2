import Model

/// A way to a peer, with what a relay says of that peer. Like an advertisement, it is only a hint.
package struct Route: Hashable, Sendable {
    /// The most links that a relayed one may cross.
    package static let maxHops = 4

    /// The relays, nearest first, and then the peer. Never empty.
    package let path: [PeerID]
    package let name: DisplayName?
    package let info: DiscoveryInfo

    package init(via relays: [PeerID] = [], to peer: PeerID, name: DisplayName?, info: DiscoveryInfo) {
        path = relays + [peer]
        self.name = name
        self.info = info
    }

    package var destination: PeerID { path[path.count - 1] }
}
