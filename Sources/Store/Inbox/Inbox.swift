import Model

/// Takes messages in, once each, and drops the oldest to stay within its size.
package final class Inbox {
    /// The messages of one sender's lane, in order.
    package struct Batch: Sendable {
        package let sender: Sender
        package let records: [MessageRecord]
        /// It is 0 for the queue, and for a sender that has no lanes. There, nothing ever
        /// passes a refused message.
        let lane: Int
        /// The highest order that has been refused on the lane.
        let lastRefused: UInt64

        package init(sender: Sender, records: [MessageRecord], lane: Int = 0, lastRefused: UInt64 = 0) {
            self.sender = sender
            self.records = records
            self.lane = lane
            self.lastRefused = lastRefused
        }
    }

    package struct Commit: Sendable {
        /// For each batch, how many of its messages the inbox now has. There was no room for the next.
        package var accepted: [Int] = []
        /// The batches that stopped instead at a repeat, of which nobody knows any more
        /// whether it was stored.
        package var inDoubt: Set<Int> = []
        /// Those that were not repeats.
        package var stored: [StoredMessage] = []
        /// The cursors whose unread messages left no room.
        package var heldBy: Set<Label> = []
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
    /// Deleting small messages writes as much to the log as they took.
    private static let maxTrimBytesPerCommit = 4 << 20

    package private(set) var state: State
    let database: Database
    private let cursors: Cursors
    private let runsPerSender: Int

    init(database: Database, cursors: Cursors, runsPerSender: Int) throws(StoreError) {
        self.database = database
        self.cursors = cursors
        self.runsPerSender = runsPerSender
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
        // A cursor may have let go of far more than one transaction has room to delete.
        _ = try trim(to: limit)
        return try change { commit throws(StoreError) in
            for batch in batches {
                try store(
                    batch, quota: Self.quota(limit, isTrusted: batch.sender.isTrusted), time: time,
                    into: &commit)
            }
        }
    }

    /// Commits a file to arrive, or saves its new name. It is accepted only if there is room for its message.
    package func reserve(_ arrival: Arrival, limit: Int) throws(StoreError) -> Commit {
        _ = try trim(to: limit)
        return try change { commit throws(StoreError) in
            let hasRoom = try makeRoom(for: arrival, limit: limit, into: &commit)
            if hasRoom { try ReceivedFileTable(database: database).save(arrival) }
            commit.accepted = [hasRoom ? 1 : 0]
        }
    }

    /// Adds the message of a file that is in its place, even if others have taken its room meanwhile.
    package func announce(_ arrival: Arrival, limit: Int, time: Timestamp) throws(StoreError) -> Commit {
        try change(isPromised: true) { commit throws(StoreError) in
            _ = try makeRoom(for: arrival, limit: limit, into: &commit)
            let batch = Batch(sender: arrival.sender, records: [MessageRecord(arrival.message, order: 0)])
            try store(batch, quota: .max, time: time, into: &commit)
            let files = ReceivedFileTable(database: database)
            if let seq = commit.stored.first?.seq { try files.add(arrival, seq: seq) }
            try files.delete(arrival)
        }
    }

    package func has(key: String, from sender: PeerID) throws(StoreError) -> Bool {
        try RetryKeys(database: database, sender: Sender(id: sender, name: "", isTrusted: false)).contains(
            key)
    }

    /// Drops what a lowered limit has no room for, as far as cursors allow.
    package func trim(to limit: Int) throws(StoreError) -> Commit {
        var result = Commit()
        for isTrusted in [true, false] {
            let quota = Self.quota(limit, isTrusted: isTrusted)
            guard state[isTrusted: isTrusted].bytes > quota else { continue }
            try database.inSteps(ofAtMost: Self.maxTrimBytesPerCommit) { bytes throws(StoreError) in
                let before = state[isTrusted: isTrusted].bytes
                let step = try change { commit throws(StoreError) in
                    try prune(isTrusted: isTrusted, toAtMost: max(quota, before - bytes), into: &commit)
                }
                result.heldBy.formUnion(step.heldBy)
                return (quota + 1..<before).contains(state[isTrusted: isTrusted].bytes)
            }
        }
        return result
    }

    private func makeRoom(for arrival: Arrival, limit: Int, into commit: inout Commit) throws(StoreError)
        -> Bool
    {
        let isTrusted = arrival.sender.isTrusted
        let target = Self.quota(limit, isTrusted: isTrusted) - arrival.message.inboxBytes
        if target >= 0, state[isTrusted: isTrusted].bytes > target {
            try prune(isTrusted: isTrusted, toAtMost: target, into: &commit)
        }
        return state[isTrusted: isTrusted].bytes <= target
    }

    private static func quota(_ limit: Int, isTrusted: Bool) -> Int {
        isTrusted ? limit - limit / 8 : limit / 8
    }

    private func change(isPromised: Bool = false, _ body: (inout Commit) throws(StoreError) -> Void)
        throws(StoreError) -> Commit
    {
        let before = state
        do {
            return try database.addition(isPromised: isPromised) { () throws(StoreError) in
                var commit = Commit()
                try body(&commit)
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
        var marks = Marks(database: database, batch: batch, runsPerSender: runsPerSender)
        let keys = RetryKeys(database: database, sender: sender)
        var (accepted, inserted) = (0, commit.stored.count)
        for (index, record) in batch.records.enumerated() {
            let message = record.message
            let isNew = try marks.isNew(record)
            if !isNew, marks.isInDoubt(record) {
                commit.inDoubt.insert(commit.accepted.count)
                break
            }
            if isNew, try message.key.map(keys.contains) != true {
                let size = message.inboxBytes
                if state[isTrusted: sender.isTrusted].bytes + size > quota {
                    try insert(commit.stored[inserted...])
                    inserted = commit.stored.count
                    guard size <= quota else { break }
                    // Room for those that are sure to follow too, so that a full inbox is not
                    // pruned once for each.
                    let sure = Self.bytes(
                        ofUnkeyed: batch.records[(index + 1)...], after: record, atMost: quota - size)
                    try prune(isTrusted: sender.isTrusted, toAtMost: quota - size - sure, into: &commit)
                    guard state[isTrusted: sender.isTrusted].bytes + size <= quota else { break }
                }
                state.lastSeq += 1
                state[isTrusted: sender.isTrusted].bytes += size
                if let key = message.key { try keys.insert(key) }
                marks.advance(to: record, seq: state.lastSeq)
                commit.stored.append(
                    StoredMessage(seq: state.lastSeq, sender: sender, message: message, time: time))
            }
            accepted += 1
        }
        try insert(commit.stored[inserted...])

        try marks.save()
        commit.accepted.append(accepted)
    }

    /// Of the first of `records` that cannot be repeats, given that `new` is none.
    private static func bytes(
        ofUnkeyed records: ArraySlice<MessageRecord>, after new: MessageRecord, atMost limit: Int
    ) -> Int {
        var (bytes, order) = (0, new.order)
        for record in records {
            let message = record.message
            guard message.key == nil, message.id.run == new.message.id.run, record.order > order,
                bytes + message.inboxBytes <= limit
            else { break }
            (bytes, order) = (bytes + message.inboxBytes, record.order)
        }
        return bytes
    }

    /// Drops a share's oldest messages, as far as it may: a trusted peer's message that a cursor waits for
    /// stays, and so do all after it.
    private func prune(isTrusted: Bool, toAtMost target: Int, into commit: inout Commit) throws(StoreError) {
        var share = state[isTrusted: isTrusted]

        let start = share.pruned
        let rows =
            isTrusted
            ? "FROM inbox WHERE trusted = 1" : "FROM inbox INDEXED BY inbox_of_guests WHERE trusted = 0"
        try database.scan(
            "SELECT seq, size, sender, topic \(rows) AND seq > ? ORDER BY seq", [.int(start)]
        ) { row throws(StoreError) in
            if isTrusted, !cursors.all.isEmpty {
                let (seq, sender, topic) = (row.int(0), try row.peerID(2), row.text(3))
                let waiting = cursors.all.filter {
                    $0.awaits(seq, sender: sender, isTrusted: true, topic: topic)
                }
                commit.heldBy.formUnion(waiting.map(\.label))
                guard waiting.isEmpty else { return false }
            }
            share.pruned = row.int(0)
            share.bytes -= row.int(1)
            return share.bytes > target
        }
        try database.run("DELETE \(rows) AND seq > ? AND seq <= ?", .int(start), .int(share.pruned))
        state[isTrusted: isTrusted] = share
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
