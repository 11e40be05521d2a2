import Model

package struct StoredMessage: Hashable, Sendable {
    /// Its place in the inbox. Numbers run from 1 without holes, so a hole is a pruned message.
    package let seq: Int
    package let sender: Sender
    package let message: Message
    package let time: Timestamp
}

/// Who a message came from, as things stood when it came.
package struct Sender: Hashable, Sendable {
    package let id: PeerID
    package let name: String
    package let isTrusted: Bool

    package init(id: PeerID, name: String, isTrusted: Bool) {
        (self.id, self.name, self.isTrusted) = (id, name, isTrusted)
    }
}

/// Takes messages in, once each, and drops the oldest to stay within its size.
package final class Inbox {
    /// One sender's messages, in order.
    package struct Batch: Sendable {
        package let sender: Sender
        package let records: [MessageRecord]

        package init(sender: Sender, records: [MessageRecord]) {
            (self.sender, self.records) = (sender, records)
        }
    }

    package struct Commit: Sendable {
        /// For each batch, how many of its messages the inbox now has. There was no room for the next.
        package var accepted: [Int] = []
        /// Those that were not repeats.
        package var stored: [StoredMessage] = []
    }

    package struct State: Sendable {
        struct Share {
            var bytes: Int
            /// No message of this share is left at or below this `seq`.
            var pruned: Int
        }

        package fileprivate(set) var lastSeq: Int
        var trusted: Share
        var guests: Share

        package var bytes: Int { trusted.bytes + guests.bytes }

        subscript(isTrusted isTrusted: Bool) -> Share {
            get { isTrusted ? trusted : guests }
            set { if isTrusted { trusted = newValue } else { guests = newValue } }
        }
    }

    /// About what a row takes beyond its topic and body.
    package static let overheadBytes = 128

    package private(set) var state: State
    let database: Database

    init(database: Database) throws(StoreError) {
        self.database = database
        let states = try database.rows("SELECT * FROM inbox_state") {
            State(
                lastSeq: $0.int(0), trusted: .init(bytes: $0.int(1), pruned: $0.int(2)),
                guests: .init(bytes: $0.int(3), pruned: $0.int(4)))
        }
        guard let state = states.first else { throw StoreError(.damaged, "its inbox has no state") }
        self.state = state
    }

    /// Stores all the batches in one transaction, and so with one sync.
    ///
    /// Guests have an eighth of `limit` and trusted peers the rest, so neither pushes the other out.
    package func commit(_ batches: [Batch], limit: Int, time: Timestamp) throws(StoreError) -> Commit {
        let before = state
        do {
            return try database.transaction { () throws(StoreError) in
                var commit = Commit()
                for batch in batches {
                    let quota = batch.sender.isTrusted ? limit - limit / 8 : limit / 8
                    try store(batch, quota: quota, time: time, into: &commit)
                }
                try saveState()
                return commit
            }
        } catch {
            state = before
            throw error
        }
    }

    private func store(_ batch: Batch, quota: Int, time: Timestamp, into commit: inout Commit)
        throws(StoreError)
    {
        let sender = batch.sender
        var marks = Marks(database: database, sender: sender)
        var accepted = 0
        for record in batch.records {
            let message = record.message
            if try marks.isNew(record) {
                let size = message.body.count + message.topic.text.utf8.count + Self.overheadBytes
                guard try prune(isTrusted: sender.isTrusted, toAtMost: quota - size) else { break }
                state.lastSeq += 1
                state[isTrusted: sender.isTrusted].bytes += size
                try database.run(
                    "INSERT INTO inbox VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    .int(state.lastSeq), .bool(sender.isTrusted), .int(size), .blob(sender.id.bytes),
                    .text(message.topic.text), .bits(message.id.run.value), .bits(message.id.counter),
                    .text(sender.name), .integer(time.unixMilliseconds), .blob(message.body))
                marks.advance(to: record, seq: state.lastSeq)
                commit.stored.append(
                    StoredMessage(seq: state.lastSeq, sender: sender, message: message, time: time))
            }
            accepted += 1
        }
        try marks.save()
        commit.accepted.append(accepted)
    }

    /// Drops a share's oldest messages. False, with none dropped, if that cannot make enough room.
    private func prune(isTrusted: Bool, toAtMost target: Int) throws(StoreError) -> Bool {
        var share = state[isTrusted: isTrusted]
        guard share.bytes > target else { return true }
        guard target >= 0 else { return false }
        let start = share.pruned
        try database.scan(
            "SELECT seq, size FROM inbox WHERE seq > ? AND trusted = ? ORDER BY seq",
            [.int(start), .bool(isTrusted)]
        ) { row in
            share.pruned = row.int(0)
            share.bytes -= row.int(1)
            return share.bytes > target
        }
        guard share.bytes <= target else { return false }
        try database.run(
            "DELETE FROM inbox WHERE seq > ? AND seq <= ? AND trusted = ?", .int(start), .int(share.pruned),
            .bool(isTrusted))
        state[isTrusted: isTrusted] = share
        return true
    }

    private func saveState() throws(StoreError) {
        try database.run(
            """
            UPDATE inbox_state
            SET last_seq = ?, trusted_bytes = ?, trusted_pruned = ?, guest_bytes = ?, guest_pruned = ?
            """, .int(state.lastSeq), .int(state.trusted.bytes), .int(state.trusted.pruned),
            .int(state.guests.bytes), .int(state.guests.pruned))
    }
}
