import Model
import Session

/// The header of a relayed link's channel: every peer on its way, from the dialler to the listener.
package struct RelayRequest: Equatable {
    package let path: [PeerID]

    package init(path: [PeerID]) { self.path = path }

    /// Nil unless the path is short enough, has no loop, and leads from `neighbour` straight to `own`.
    package init?(header: [UInt8], from neighbour: PeerID, to own: PeerID) {
        guard let path = try? Fields(reading: header[...]).peers(1),
            (3...Route.maxHops + 1).contains(path.count),
            Set(path).count == path.count, let index = path.firstIndex(of: own), index > 0,
            path[index - 1] == neighbour
        else { return nil }
        self.path = path
    }

    package var header: [UInt8] {
        var fields = Fields()
        for peer in path { fields.add(1, bytes: peer.bytes) }
        return fields.encoded
    }

    package func hop(after peer: PeerID) -> PeerID? { path.drop { $0 != peer }.dropFirst().first }
}
