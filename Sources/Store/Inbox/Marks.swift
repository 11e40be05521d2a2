import Model

/// Tells one sender's new messages from its repeats, by the highest order stored for each of its runs.
struct Marks {
    /// A run that has gone unused for longer than these others is forgotten.
    private static let runsPerSender = 256
    private static let guestRuns = 4096

    private struct Mark {
        var order: UInt64
        /// Of the last message stored, once there is one to save.
        var seq: Int?
        let isNewRun: Bool
    }

    private let database: Database
    private let sender: Sender
    private var marks: [Nonce: Mark] = [:]
    /// Of the last record. It is newer than its entry in `marks`.
    private var current: (run: Nonce, mark: Mark)?

    init(database: Database, sender: Sender) { (self.database, self.sender) = (database, sender) }

    mutating func isNew(_ record: MessageRecord) throws(StoreError) -> Bool {
        // Order 0 never comes off the wire: it is a file's message, which its key alone keeps from repeating.
        guard record.order != 0 else { return true }
        let run = record.message.id.run
        if run == current?.run { return record.order > current?.mark.order ?? 0 }
        if let (run, mark) = current { marks[run] = mark }
        if let mark = marks[run] {
            current = (run, mark)
            return record.order > mark.order
        }

        let stored = try database.integer(
            "SELECT last_order FROM marks WHERE sender = ? AND run = ?", .blob(sender.id.bytes),
            .bits(run.value))
        let mark = Mark(order: UInt64(bitPattern: stored ?? 0), isNewRun: stored == nil)
        current = (run, mark)
        return record.order > mark.order
    }

    /// Only after `isNew`.
    mutating func advance(to record: MessageRecord, seq: Int) {
        guard record.order != 0 else { return }
        current?.mark.order = record.order
        current?.mark.seq = seq
    }

    mutating func save() throws(StoreError) {
        if let (run, mark) = current { marks[run] = mark }
        for (run, mark) in marks where mark.seq != nil {
            try database.run(
                "REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", .blob(sender.id.bytes), .bits(run.value),
                .bits(mark.order), .bool(sender.isTrusted), .int(mark.seq))
        }
        guard marks.values.contains(where: \.isNewRun) else { return }
        try database.run(
            """
            DELETE FROM marks WHERE sender = ?1 AND last_seq <=
                (SELECT last_seq FROM marks WHERE sender = ?1 ORDER BY last_seq DESC LIMIT 1 OFFSET ?2)
            """, .blob(sender.id.bytes), .int(Self.runsPerSender))
        guard !sender.isTrusted else { return }
        try database.run(
            """
            DELETE FROM marks WHERE NOT trusted AND last_seq <=
                (SELECT last_seq FROM marks WHERE NOT trusted ORDER BY last_seq DESC LIMIT 1 OFFSET ?)
            """, .int(Self.guestRuns))
    }
}
