/// Somewhere to connect to.
package struct Endpoint: Hashable, Sendable {
    package let address: IPAddress
    package let port: UInt16
    /// The index of the interface that a link-local address is on; 0 for any other address.
    package let scope: Int
    /// The index of the interface to go through, whatever the routing table prefers.
    package private(set) var forcedInterface: Int?

    package init(address: IPAddress, port: UInt16, scope: Int = 0) {
        self.address = address
        self.port = port
        self.scope = address.isLinkLocal ? scope : 0
    }

    package func through(interface: Int) -> Endpoint {
        var endpoint = self
        endpoint.forcedInterface = interface
        return endpoint
    }

    /// `192.0.2.1:21421`, or `[fe80::1%eth0]:21421` given the name of the scope's interface.
    package func text(zone: String?) -> String {
        let host = address.description + (zone.map { "%\($0)" } ?? "")
        return address.family == .v4 ? "\(host):\(port)" : "[\(host)]:\(port)"
    }
}
