import Model

/// One interface and family: one socket.
package struct MulticastPath: Hashable, Sendable {
    package let interface: Int
    package let family: IPAddress.Family

    package init(interface: Int, family: IPAddress.Family) {
        self.interface = interface
        self.family = family
    }

    /// One for each family that `interface` has an address of. Loopback carries only IPv4 multicast.
    package static func all(on interface: NetworkInterface) -> [MulticastPath] {
        (interface.isLoopback ? [.v4] : IPAddress.Family.allCases)
            .filter { family in interface.addresses.contains { $0.ip.family == family } }
            .map { MulticastPath(interface: interface.index, family: $0) }
    }
}
