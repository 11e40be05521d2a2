import Model

/// What is remembered of a peer between runs.
package struct KnownPeer: Hashable, Sendable {
    package let id: PeerID
    /// The last name that it gave inside TLS.
    package var name: DisplayName?
    package var isTrusted = false
    package var isBlocked = false
    package var groups: [Label] = []
    /// The release of peerd that it ran on its last link.
    package var release: ReleaseVersion?
    package var lastSeen: Timestamp?
    /// Where it has been reached, latest first. Zones are interface names, since indexes change.
    package var addresses: [String] = []
    /// The names under which the user has addressed or trusted it.
    package var pins: [String] = []
    /// It was met by address and not by discovery, so its addresses are worth dialling unasked.
    package var isByAddress = false
    /// The fingerprint of the mesh key that its last link proved, or empty. It says who is worth
    /// dialling and waiting for; no link is ever trusted on its strength.
    package var meshKey: [UInt8] = [] { didSet { hasHeldMeshKey = hasHeldMeshKey || !meshKey.isEmpty } }
    /// Some link has proved a mesh key, even if the last one did not.
    package fileprivate(set) var hasHeldMeshKey = false

    package init(id: PeerID) { self.id = id }
}

package struct PeerTable {
    /// Stands for the mesh key of a peer that has proved one, but not on its last link.
    private static let formerMeshKey: [UInt8] = [0]

    let database: Database

    package func all() throws(StoreError) -> [KnownPeer] {
        try database.rows(
            """
            SELECT id, name, trusted, last_seen, addresses, pins, by_address, mesh_key, blocked, groups, version
            FROM peers
            """
        ) {
            row throws(StoreError) in
            var peer = KnownPeer(id: try row.peerID(0))
            // It may have no name. Its next hello replaces a name or a group that this release would refuse.
            peer.name = try? DisplayName(row.text(1))
            peer.isTrusted = row.bool(2)
            peer.lastSeen = row.isNull(3) ? nil : row.timestamp(3)
            peer.addresses = row.lines(4)
            peer.pins = row.lines(5)
            peer.isByAddress = row.bool(6)
            peer.meshKey = row.blob(7)
            if peer.meshKey == Self.formerMeshKey { peer.meshKey = [] }
            peer.isBlocked = row.bool(8)
            peer.groups = row.lines(9).compactMap { try? Label($0) }
            peer.release = ReleaseVersion(row.text(10))
            return peer
        }
    }

    package func save(_ peers: [KnownPeer], removing forgotten: [PeerID]) throws(StoreError) {
        try database.transaction { () throws(StoreError) in
            for id in forgotten { try database.run("DELETE FROM peers WHERE id = ?", .blob(id.bytes)) }
            for peer in peers {
                let meshKey = peer.hasHeldMeshKey && peer.meshKey.isEmpty ? Self.formerMeshKey : peer.meshKey
                try database.run(
                    "REPLACE INTO peers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    .blob(peer.id.bytes), .text(peer.name?.text ?? ""), .bool(peer.isTrusted),
                    peer.lastSeen.map { .integer($0.unixMilliseconds) } ?? .null,
                    .text(peer.addresses.joined(separator: "\n")), .text(peer.pins.joined(separator: "\n")),
                    .bool(peer.isByAddress), .blob(meshKey), .bool(peer.isBlocked),
                    .text(peer.groups.map(\.text).joined(separator: "\n")),
                    .text(peer.release?.description ?? ""))
            }
        }
    }
}
