extension Peer {
    /// Trusted, and connected through no relay: one that we relay with, in either role.
    var isNeighbour: Bool { driver.isDirect && isTrusted && !record.isBlocked }
}
