import Model

/// Messages that wait for their recipients: one copy each, however many those are.
package final class Outbox {
    package struct Item: Sendable {
        package let message: Message
        package let recipients: [PeerID]
        /// On the `OutboxClock`.
        package let expiry: Duration?

        package init(message: Message, recipients: [PeerID], expiry: Duration?) {
            (self.message, self.recipients, self.expiry) = (message, recipients, expiry)
        }
    }

    package struct Entry: Sendable {
        /// Its order is its number here.
        package var record: MessageRecord
        package let expiry: Duration?
        /// The size of its body, if that has been left out.
        package let omittedBytes: Int?
    }

    package struct Batch: Sendable {
        package var entries: [Entry] = []
        /// Set if it ends at this order only because it has passed as many expired messages
        /// as one `ReadStep` may.
        package var expiredThrough: UInt64?
    }

    package struct Listing: Sendable {
        package let number: Int
        package let id: MessageID
        package let topic: String
        package let key: String?
        package let bodyBytes: Int
        package let time: Timestamp
        package let expiry: Duration?
        package let recipients: [PeerID]
        /// More follow, which the list leaves out because it has so many recipients already.
        package fileprivate(set) var endsShortList = false
    }

    package struct State: Sendable {
        package let bytes: Int
        package let nextExpiry: Duration?
    }

    private static let overheadBytes = 128
    private static let maxRemovalsPerCommit = 8192
    private static let messageInsertion = Insertion(into: "outbox", row: "(NULL, ?, ?, ?, ?, ?, ?, ?, ?)")
    private static let recipientInsertion = Insertion(into: "outbox_recipients", row: "(?, ?)")

    private let database: Database
    private let maxRunsPerBatch: Int

    init(database: Database, maxRunsPerBatch: Int) {
        self.database = database
        self.maxRunsPerBatch = maxRunsPerBatch
    }

    package func state() throws(StoreError) -> State {
        State(
            bytes: Int(clamping: try database.integer("SELECT bytes FROM outbox_state") ?? 0),
            nextExpiry: try database.integer("SELECT min(expiry) FROM outbox WHERE expiry IS NOT NULL").map {
                .microseconds($0)
            })
    }

    package func recipients() throws(StoreError) -> [PeerID] {
        var ids: [PeerID] = []
        // One seek for each, however long its queue.
        while let next = try database.rows(
            "SELECT peer FROM outbox_recipients WHERE peer > ? ORDER BY peer LIMIT 1",
            .blob(ids.last?.bytes ?? []),
            item: { row throws(StoreError) in try row.peerID(0) }
        ).first { ids.append(next) }
        return ids
    }

    /// As it was last saved.
    package func clock() throws(StoreError) -> OutboxClock? {
        try database.rows("SELECT boot, uptime, wall, clock FROM outbox_state WHERE boot IS NOT NULL") {
            OutboxClock(
                bootID: $0.text(0), uptime: Instant(microseconds: $0.integer(1)),
                wall: $0.timestamp(2), reading: .microseconds($0.integer(3)))
        }.first
    }

    package func save(_ clock: OutboxClock) throws(StoreError) {
        try database.run(
            "UPDATE outbox_state SET boot = ?, uptime = ?, wall = ?, clock = ?", .text(clock.bootID),
            .integer(clock.uptime.microseconds), .integer(clock.wall.unixMilliseconds),
            .duration(clock.reading))
    }

    /// Whether any queued message or file has a time to live.
    package func needsClock() throws(StoreError) -> Bool {
        try database.integer(
            """
            SELECT 1 FROM outbox WHERE expiry IS NOT NULL
            UNION ALL SELECT 1 FROM file_queue WHERE expiry IS NOT NULL
            UNION ALL SELECT 1 FROM fleet_writers WHERE own
            """) != nil
    }

    /// Says for each item whether it fitted within `limit`.
    package func add(_ items: [Item], limit: Int, clock: OutboxClock) throws(StoreError) -> [Bool] {
        try database.addition { () throws(StoreError) in
            var bytes = try state().bytes
            var accepted: [(item: Item, size: Int)] = []
            let fitted = items.map { item in
                let overhead = Self.overheadBytes * item.recipients.count
                let size = item.message.body.count + item.message.topic.text.utf8.count + overhead
                guard bytes + size <= limit else { return false }
                bytes += size
                accepted.append((item, size))
                return true
            }
            try insert(accepted, at: clock.wall)
            try database.run("UPDATE outbox_state SET bytes = ?", .int(bytes))
            try save(clock)
            return fitted
        }
    }

    /// A peer's oldest messages past the order `after` that have not expired. One with a body over
    /// `maxBodyBytes` comes alone, and without it.
    package func next(
        for peer: PeerID, after: UInt64 = 0, at now: Duration, maxBytes: Int, maxBodyBytes: Int = .max
    ) throws(StoreError) -> Batch {
        var batch = Batch()
        var bytes = 0
        var expired = 0
        var runs: Set<UInt64> = []
        try database.scan(
            """
            SELECT number, run, counter, expiry, length(body), topic, key,
                CASE WHEN length(body) <= ?3 AND (expiry IS NULL OR expiry > ?2) THEN body END
            FROM outbox_recipients JOIN outbox USING (number)
            WHERE peer = ?1 AND outbox_recipients.number > ?4 ORDER BY outbox_recipients.number
            """, [.blob(peer.bytes), .duration(now), .int(maxBodyBytes), .bits(after)]
        ) { row throws(StoreError) in
            if let expiry = row.duration(3), expiry <= now {
                expired += 1
                if expired == ReadStep.rows() { batch.expiredThrough = row.bits(0) }
                return batch.expiredThrough == nil
            }
            runs.insert(row.bits(1))
            let isLarge = row.int(4) > maxBodyBytes
            guard runs.count <= maxRunsPerBatch, !isLarge || batch.entries.isEmpty else { return false }
            let message = Message(
                id: row.messageID(run: 1, counter: 2),
                topic: try row.topic(5),
                body: row.blob(7), key: row.isNull(6) ? nil : row.text(6))
            batch.entries.append(
                Entry(
                    record: MessageRecord(message, order: row.bits(0)), expiry: row.duration(3),
                    omittedBytes: isLarge ? row.int(4) : nil))
            bytes += message.body.count + Self.overheadBytes
            return bytes < maxBytes && !isLarge
        }
        return batch
    }

    /// Nil if that message is no longer queued.
    package func body(of order: UInt64) throws(StoreError) -> [UInt8]? {
        try database.rows("SELECT body FROM outbox WHERE number = ?", .bits(order)) { $0.blob(0) }.first
    }

    /// The peer has these. A message goes when its last recipient has it.
    package func confirm(_ orders: [UInt64], for peer: PeerID) throws(StoreError) {
        var rest = orders[...]
        try database.inSteps(ofAtMost: Self.maxRemovalsPerCommit) { count throws(StoreError) in
            try remove(rest.prefix(count), for: peer)
            rest = rest.dropFirst(count)
            return !rest.isEmpty
        }
    }

    /// Drops all that waits for the peer, and says how many messages that was.
    package func drop(for peer: PeerID) throws(StoreError) -> Int {
        var total = 0
        try database.inSteps(ofAtMost: Self.maxRemovalsPerCommit) { count throws(StoreError) in
            let orders = try database.rows(
                "SELECT number FROM outbox_recipients WHERE peer = ? LIMIT ?", .blob(peer.bytes), .int(count)
            ) { $0.bits(0) }
            try remove(orders[...], for: peer)
            total += orders.count
            return !orders.isEmpty
        }
        return total
    }

    /// Drops some of what has expired, and says how many; `state` shows whether more is due.
    package func expire(at now: Duration) throws(StoreError) -> Int {
        var total = 0
        try database.inSteps(ofAtMost: Self.maxRemovalsPerCommit) { count throws(StoreError) in
            total = try removeAll(
                "SELECT number FROM outbox WHERE expiry <= ? LIMIT ?", [.duration(now), .int(count)])
            return false
        }
        return total
    }

    /// False if it is not there.
    package func cancel(_ id: MessageID, in scope: TopicScope = .everything) throws(StoreError) -> Bool {
        let topics = try database.rows(
            "SELECT topic FROM outbox WHERE run = ? AND counter = ?", .bits(id.run.value), .bits(id.counter)
        ) { $0.text(0) }
        guard topics.allSatisfy(scope.matches) else { return false }
        return try removeAll(
            "SELECT number FROM outbox WHERE run = ? AND counter = ?",
            [.bits(id.run.value), .bits(id.counter)]) > 0
    }

    package func list(after: Int, limit: Int) throws(StoreError) -> [Listing] {
        var listings: [Listing] = []
        var rows = 0
        try database.scan(
            """
            SELECT number, run, counter, topic, key, length(body), time, expiry FROM outbox
            WHERE number > ? ORDER BY number LIMIT ?
            """, [.int(after), .int(limit)]
        ) { row throws(StoreError) in
            guard rows < ReadStep.rows() else {
                listings[listings.count - 1].endsShortList = true
                return false
            }
            let recipients = try database.rows(
                "SELECT peer FROM outbox_recipients WHERE number = ?", .int(row.int(0))
            ) {
                row throws(StoreError) in try row.peerID(0)
            }
            rows += recipients.count
            listings.append(
                Listing(
                    number: row.int(0), id: row.messageID(run: 1, counter: 2),
                    topic: row.text(3), key: row.isNull(4) ? nil : row.text(4), bodyBytes: row.int(5),
                    time: row.timestamp(6), expiry: row.duration(7), recipients: recipients))
            return true
        }
        return listings
    }

    private func insert(_ rows: [(item: Item, size: Int)], at time: Timestamp) throws(StoreError) {
        try database.insert(rows, by: Self.messageInsertion) { row, values in
            let message = row.item.message
            values.append(.bits(message.id.run.value))
            values.append(.bits(message.id.counter))
            values.append(.duration(row.item.expiry))
            values.append(.int(row.size))
            values.append(.text(message.topic.text))
            values.append(message.key.map { .text($0) } ?? .null)
            values.append(.integer(time.unixMilliseconds))
            values.append(.blob(message.body))
        }
        // Nothing else inserts meanwhile, so their numbers follow one another.
        let numbers = (database.lastRowID - Int64(rows.count) + 1)...
        let recipients = zip(rows, numbers).flatMap { row, number in
            row.item.recipients.lazy.map { ($0, number) }
        }
        try database.insert(recipients, by: Self.recipientInsertion) { row, values in
            values.append(.blob(row.0.bytes))
            values.append(.integer(row.1))
        }
    }

    /// Numbers that follow one another go in one statement.
    private func remove(_ orders: ArraySlice<UInt64>, for peer: PeerID) throws(StoreError) {
        let unwanted =
            "FROM outbox WHERE number BETWEEN ?1 AND ?2 "
            + "AND NOT EXISTS (SELECT 1 FROM outbox_recipients WHERE outbox_recipients.number = outbox.number)"
        let subtraction =
            "UPDATE outbox_state SET bytes = bytes - (SELECT coalesce(sum(size), 0) \(unwanted))"
        let deletion = "DELETE \(unwanted)"
        try database.transaction { () throws(StoreError) in
            var rest = orders
            while let first = rest.first {
                let count = zip(rest, first...).prefix { $0 == $1 }.count
                let (low, high) = (Database.Value.bits(first), Database.Value.bits(first + UInt64(count) - 1))
                try database.run(
                    "DELETE FROM outbox_recipients WHERE peer = ? AND number BETWEEN ? AND ?",
                    .blob(peer.bytes), low, high)
                try database.run(subtraction, low, high)
                try database.run(deletion, low, high)
                rest = rest.dropFirst(count)
            }
        }
    }

    private func removeAll(_ query: String, _ values: [Database.Value]) throws(StoreError) -> Int {
        var numbers: [Int64] = []
        try database.scan(query, values) { row in
            numbers.append(row.integer(0))
            return true
        }
        if !numbers.isEmpty {
            try database.transaction { () throws(StoreError) in for number in numbers { try remove(number) } }
        }
        return numbers.count
    }

    private func remove(_ number: Int64) throws(StoreError) {
        try database.run(
            "UPDATE outbox_state SET bytes = bytes - coalesce((SELECT size FROM outbox WHERE number = ?), 0)",
            .integer(number))
        try database.run("DELETE FROM outbox WHERE number = ?", .integer(number))
        try database.run("DELETE FROM outbox_recipients WHERE number = ?", .integer(number))
    }
}
