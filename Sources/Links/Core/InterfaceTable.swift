import Model

/// The interfaces that are up and that we may use.
package struct InterfaceTable: Equatable {
    package var all: [NetworkInterface] = []

    package var forDiscovery: [NetworkInterface] {
        all.filter { ($0.canMulticast || $0.isLoopback) && !$0.addresses.isEmpty }
    }

    package subscript(index: Int) -> NetworkInterface? { all.first { $0.index == index } }

    /// The interface that has this address of ours.
    package func owner(of local: Endpoint) -> NetworkInterface? {
        all.first {
            local.address.isLoopback
                ? $0.isLoopback : $0.has(local.address) && (local.scope == 0 || local.scope == $0.index)
        }
    }

    /// A link-local address is tried on the interface that `zone` names or, without one, on each of ours.
    package func endpoints(of addresses: [IPAddress], port: UInt16, zone: String? = nil) -> [Endpoint] {
        let scopes = all.filter { zone == nil ? !$0.isLoopback : $0.name == zone || String($0.index) == zone }
        return addresses.flatMap { address in
            (address.isLinkLocal ? scopes.map(\.index) : [0]).map {
                Endpoint(address: address, port: port, scope: $0)
            }
        }
    }

    package func text(_ endpoint: Endpoint) -> String {
        endpoint.text(zone: endpoint.scope == 0 ? nil : self[endpoint.scope]?.name ?? String(endpoint.scope))
    }

    /// Reads what `text` wrote of an endpoint. Nil if it names an interface that is not there now.
    package func endpoint(_ text: String) -> Endpoint? {
        guard let colon = text.lastIndex(of: ":"), let port = UInt16(text[colon...].dropFirst()) else {
            return nil
        }
        let host = text[..<colon].filter { $0 != "[" && $0 != "]" }
        let (literal, zone) = host.cut(at: "%") ?? (host, "")
        let scope = zone.isEmpty ? 0 : all.first { $0.name == zone }?.index
        guard let address = IPAddress(literal), let scope else { return nil }
        return Endpoint(address: address, port: port, scope: scope)
    }
}
