import Model

/// Tells the new messages of one sender's lane from its repeats, by the highest order stored
/// for each of its runs.
struct Marks {
    private static let guestRuns = 65_536
    /// Only the queue repeats the messages of earlier runs, so the other lanes need few.
    private static let runsPerLane = 16

    private struct Mark {
        var order: UInt64
        let lastRefused: UInt64
        /// Of the last message stored, once there is one to save.
        var seq: Int?
        let isNewRun: Bool
    }

    private let database: Database
    private let sender: Sender
    private let lane: Int
    private let lastRefused: UInt64
    private let runLimit: Int
    private var marks: [Nonce: Mark] = [:]
    /// Of the last record. It is newer than its entry in `marks`.
    private var current: (run: Nonce, mark: Mark)?

    init(database: Database, batch: Inbox.Batch, runsPerSender: Int) {
        self.database = database
        sender = batch.sender
        lane = batch.lane
        lastRefused = lane == 0 ? 0 : batch.lastRefused
        runLimit = lane == 0 ? runsPerSender : Self.runsPerLane
    }

    /// Whether a record that is not new may have been refused, and then been passed by a later
    /// one. Only after `isNew`.
    func isInDoubt(_ record: MessageRecord) -> Bool {
        record.order != 0 && record.order <= current?.mark.lastRefused ?? 0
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

        let stored = try database.rows(
            "SELECT last_order, last_refused FROM marks WHERE sender = ? AND lane = ? AND run = ?",
            .blob(sender.id.bytes), .int(lane), .bits(run.value)
        ) { Mark(order: $0.bits(0), lastRefused: $0.bits(1), isNewRun: false) }
        let mark = stored.first ?? Mark(order: 0, lastRefused: 0, isNewRun: true)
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
                "REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?)", .blob(sender.id.bytes), .int(lane),
                .bits(run.value),
                .bits(mark.order), .bits(max(mark.lastRefused, lastRefused)), .bool(sender.isTrusted),
                .int(mark.seq))
        }
        guard marks.values.contains(where: \.isNewRun) else { return }
        try forgetOldest(
            where: "sender = ?1 AND lane = ?2", [.blob(sender.id.bytes), .int(lane)], past: runLimit)
        if !sender.isTrusted { try forgetOldest(where: "trusted = ?1", [.bool(false)], past: Self.guestRuns) }
    }

    private func forgetOldest(where condition: StaticString, _ values: [Database.Value], past limit: Int)
        throws(StoreError)
    {
        var count = 0
        try database.scan("SELECT count(*) FROM marks WHERE \(condition)", values) { row in
            count = row.int(0)
            return false
        }
        guard count > limit else { return }
        try database.scan(
            """
            DELETE FROM marks WHERE \(condition) AND last_seq <=
                (SELECT last_seq FROM marks WHERE \(condition) ORDER BY last_seq DESC LIMIT 1 OFFSET ?)
            """, values + [.int(limit - limit / 4)]
        ) { _ in true }
    }
}
