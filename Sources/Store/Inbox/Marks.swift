import Model

/// Tells one sender's new messages from its repeats, by the highest order stored for each of its runs.
struct Marks {
    private static let guestRuns = 65_536

    private struct Mark {
        var order: UInt64
        /// Of the last message stored, once there is one to save.
        var seq: Int?
        let isNewRun: Bool
    }

    private let database: Database
    private let sender: Sender
    private let runsPerSender: Int
    private var marks: [Nonce: Mark] = [:]
    /// Of the last record. It is newer than its entry in `marks`.
    private var current: (run: Nonce, mark: Mark)?

    init(database: Database, sender: Sender, runsPerSender: Int) {
        self.database = database
        self.sender = sender
        self.runsPerSender = runsPerSender
    }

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
        try forgetOldest(where: "sender = ?1", .blob(sender.id.bytes), past: runsPerSender)
        if !sender.isTrusted { try forgetOldest(where: "trusted = ?1", .bool(false), past: Self.guestRuns) }
    }

    private func forgetOldest(where condition: StaticString, _ value: Database.Value, past limit: Int)
        throws(StoreError)
    {
        let count = try database.integer("SELECT count(*) FROM marks WHERE \(condition)", value) ?? 0
        guard count > limit else { return }
        try database.run(
            """
            DELETE FROM marks WHERE \(condition) AND last_seq <=
                (SELECT last_seq FROM marks WHERE \(condition) ORDER BY last_seq DESC LIMIT 1 OFFSET ?2)
            """, value, .int(limit - limit / 4))
    }
}
