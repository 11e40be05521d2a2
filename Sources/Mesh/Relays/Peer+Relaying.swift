extension Peer {
    var isRelayable: Bool { may(.relay) == .allowed }

    /// It is also connected through no relay, so it can be our next hop, or we can be its.
    var isNeighbour: Bool { isDirect && isRelayable }
}
