import Model

/// What other peers' cursors wait for, so that a message can be published to them while they are off.
package struct CursorFilterTable {
    let database: Database

    package func all() throws(StoreError) -> [PeerID: Set<TopicFilter>] {
        let rows = try database.rows("SELECT peer, filters FROM cursor_filters") { row throws(StoreError) in
            (try row.peerID(0), Set(try row.filters(1)))
        }
        return Dictionary(rows) { first, _ in first }
    }

    /// A peer with no filters is dropped.
    package func save(_ changed: [PeerID: Set<TopicFilter>]) throws(StoreError) {
        try database.transaction { () throws(StoreError) in
            for (peer, filters) in changed {
                try database.run("DELETE FROM cursor_filters WHERE peer = ?", .blob(peer.bytes))
                guard !filters.isEmpty else { continue }
                try database.run(
                    "INSERT INTO cursor_filters VALUES (?, ?)", .blob(peer.bytes), .filters(filters))
            }
        }
    }
}
