import Model

extension [Endpoint] {
    /// Bounds the dialling that one advertisement can cause. The worst are left out.
    static let maxPerInstance = 16

    /// Loopback, IPv4, IPv6, then link-local; without duplicates, and whatever the order was.
    var bestFirst: [Endpoint] {
        let rank = { (address: IPAddress) in address.isLoopback ? 0 : address.isLinkLocal ? 2 : 1 }
        let sorted = Set(self).sorted {
            (rank($0.address), $0.address, $0.scope) < (rank($1.address), $1.address, $1.scope)
        }
        return Array(sorted.prefix(Self.maxPerInstance))
    }
}

extension IPAddress {
    /// Whether this can be the address of a host that we heard of on an interface.
    func namesAHost(onLoopback: Bool) -> Bool {
        !isMulticast && !isUnspecified && bytes != [255, 255, 255, 255] && (onLoopback || !isLoopback)
    }
}
