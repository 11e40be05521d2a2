extension Peer {
    /// Only such peers are relayed for, or relayed through.
    var isRelayable: Bool { isTrusted && !record.isBlocked }

    /// Also connected through no relay, so that it can be the next hop, or we can be its.
    var isNeighbour: Bool { driver.isDirect && isRelayable }
}
