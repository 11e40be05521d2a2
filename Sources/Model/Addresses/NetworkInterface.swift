package struct NetworkInterface: Hashable, Sendable {
    package struct Address: Hashable, Sendable {
        package let ip: IPAddress
        package let prefixBits: Int

        package init(ip: IPAddress, prefixBits: Int) {
            self.ip = ip
            self.prefixBits = prefixBits
        }
    }

    package let index: Int
    package let name: String
    package let isLoopback: Bool
    package let canMulticast: Bool
    /// Only those that are ready for use: none that is still tentative.
    package var addresses: [Address]
    package var mtu: Int?

    package init(index: Int, name: String, isLoopback: Bool, canMulticast: Bool, addresses: [Address]) {
        self.index = index
        self.name = name
        self.isLoopback = isLoopback
        self.canMulticast = canMulticast
        self.addresses = addresses
    }

    package func has(_ ip: IPAddress) -> Bool { addresses.contains { $0.ip == ip } }

    package func isOnLink(_ ip: IPAddress) -> Bool {
        ip.isLinkLocal || addresses.contains { $0.ip.sharesPrefix(with: ip, bits: $0.prefixBits) }
    }
}
