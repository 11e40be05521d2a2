import Model

/// What we tell the network about ourselves.
package struct Advertisement: Hashable, Sendable {
    package var id: PeerID
    package var name: DisplayName
    package var port: UInt16
    package var run: Nonce
    package var info: DiscoveryInfo

    package init(id: PeerID, name: DisplayName, port: UInt16, run: Nonce, info: DiscoveryInfo) {
        self.id = id
        self.name = name
        self.port = port
        self.run = run
        self.info = info
    }
}
