import Model

/// The connected peers that we pass values on to. Whoever gets a record from us need not offer it to those,
/// so in a full mesh each peer gets one copy and nothing else is sent.
final class Neighbours {
    struct Snapshot {
        var generation = 0
        var prefixes: Set<UInt64> = []
    }

    /// A longer list is cut short, which only costs offers.
    static let maxCount = 2048

    private(set) var current = Snapshot()

    static func prefix(of id: PeerID) -> UInt64 { id.bytes.prefix(8).bigEndianValue }

    /// Returns whether that has changed anything.
    func set(_ id: PeerID, isNeighbour: Bool) -> Bool {
        let prefix = Self.prefix(of: id)
        guard isNeighbour != current.prefixes.contains(prefix),
            !isNeighbour || current.prefixes.count < Self.maxCount
        else { return false }
        current.prefixes.formSymmetricDifference([prefix])
        current.generation += 1
        return true
    }
}
