import Model

/// A spooled file that waits for one recipient.
package struct QueuedFile: Sendable {
    package let id: MessageID
    package let peer: PeerID
    /// Its offer, as the wire has it.
    package let header: [UInt8]
    /// On the `OutboxClock`.
    package let expiry: Duration?
    /// Whether sending has ever begun, so that the recipient may have it.
    package var wasTried = false

    package init(id: MessageID, peer: PeerID, header: [UInt8], expiry: Duration?) {
        (self.id, self.peer, self.header, self.expiry) = (id, peer, header, expiry)
    }
}

package struct FileQueueTable {
    let database: Database

    /// Oldest first.
    package func all() throws(StoreError) -> [QueuedFile] {
        try database.rows("SELECT run, counter, peer, header, expiry, tried FROM file_queue ORDER BY rowid") {
            row throws(StoreError) in
            var file = QueuedFile(
                id: row.messageID(run: 0, counter: 1), peer: try row.peerID(2),
                header: row.blob(3), expiry: row.duration(4))
            file.wasTried = row.bool(5)
            return file
        }
    }

    package func markTried(_ id: MessageID, for peer: PeerID) throws(StoreError) {
        try database.transaction { () throws(StoreError) in
            try database.run(
                "UPDATE file_queue SET tried = 1 WHERE run = ? AND counter = ? AND peer = ?",
                .bits(id.run.value), .bits(id.counter), .blob(peer.bytes))
        }
    }

    package func add(_ files: [QueuedFile]) throws(StoreError) {
        try database.addition { () throws(StoreError) in
            for file in files {
                try database.run(
                    "INSERT INTO file_queue VALUES (?, ?, ?, ?, ?, 0)", .bits(file.id.run.value),
                    .bits(file.id.counter), .blob(file.peer.bytes), .blob(file.header), .duration(file.expiry)
                )
            }
        }
    }

    package func remove(_ files: [(id: MessageID, peer: PeerID)]) throws(StoreError) {
        try database.transaction { () throws(StoreError) in
            for (id, peer) in files {
                try database.run(
                    "DELETE FROM file_queue WHERE run = ? AND counter = ? AND peer = ?", .bits(id.run.value),
                    .bits(id.counter), .blob(peer.bytes))
            }
        }
    }
}
