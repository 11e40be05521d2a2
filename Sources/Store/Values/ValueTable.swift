import Model

/// Signed records: the lasting values, or a fleet's. It keeps rows, and leaves it to its caller to say
/// which record beats which.
package struct ValueTable {
    let database: Database
    /// What the names of its tables start with.
    let name: String

    /// Makes the changes of `body` one commit, which is refused if it would use up the disk's spare room.
    package func change<Result>(_ body: () throws(StoreError) -> Result) throws(StoreError) -> Result {
        try database.addition(body)
    }

    // MARK: Writers

    package func writers() throws(StoreError) -> [ValueWriter] {
        try database.rows("SELECT * FROM \(name)_writers", item: ValueWriter.init)
    }

    package func writer(_ id: PeerID) throws(StoreError) -> ValueWriter? {
        try database.rows(
            "SELECT * FROM \(name)_writers WHERE id = ?", .blob(id.bytes), item: ValueWriter.init
        )
        .first
    }

    package func addWriter(_ id: PeerID, publicKey: [UInt8]) throws(StoreError) -> ValueWriter {
        try database.run(
            "INSERT INTO \(name)_writers VALUES (NULL, ?, ?, '', 0, 0, 0, 0, 0, 0, 0, 0, x'')",
            .blob(id.bytes),
            .blob(publicKey))
        return ValueWriter(number: Int(database.lastRowID), id: id, publicKey: publicKey)
    }

    package func save(_ writer: ValueWriter) throws(StoreError) {
        let eras = [UInt8](bigEndian: writer.eras)
        try database.run(
            """
            UPDATE \(name)_writers SET name = ?, own = ?, vouched_for = ?, set_count = ?, unset_count = ?,
                body_bytes = ?, stored_bytes = ?, digest = ?, floor = ?, eras = ? WHERE number = ?
            """,
            .text(writer.name), .bool(writer.isOwn), .bool(writer.isVouchedFor), .int(writer.setCount),
            .int(writer.unsetCount), .int(writer.bodyBytes), .int(writer.storedBytes), .bits(writer.digest),
            .integer(writer.floor), .blob(eras), .int(writer.number))
    }

    /// It must have no records.
    package func remove(_ writer: ValueWriter) throws(StoreError) {
        try database.run("DELETE FROM \(name)_writers WHERE number = ?", .int(writer.number))
    }

    /// Returns the key and the version of each value that was set.
    package func removeRecords(of writer: ValueWriter) throws(StoreError) -> [(key: Topic, version: Int64)] {
        let values = try database.rows(
            "SELECT key, version FROM \(name)_records WHERE writer = ? AND body_bytes IS NOT NULL",
            .int(writer.number)
        ) { (key: Topic(unchecked: $0.text(0)), version: $0.integer(1)) }
        try database.run("DELETE FROM \(name)_records WHERE writer = ?", .int(writer.number))
        return values
    }

    // MARK: Records

    /// In the order of their slots.
    package func entries(of writer: ValueWriter) throws(StoreError) -> [ValueEntry] {
        try database.rows(
            "SELECT seq, slot, version, fingerprint FROM \(name)_records WHERE writer = ?",
            .int(writer.number),
            item: ValueEntry.init)
    }

    /// Like `entries`, but only those whose keys are in `scope` or are the daemon's own.
    package func entries(of writer: ValueWriter, in scope: TopicScope) throws(StoreError) -> [ValueEntry] {
        guard !scope.isEverything else { return try entries(of: writer) }
        return try database.rows(
            "SELECT seq, slot, version, fingerprint, key FROM \(name)_records WHERE writer = ?",
            .int(writer.number)
        ) { scope.admits(key: Topic(unchecked: $0.text(4))) ? ValueEntry($0) : nil }.compactMap { $0 }
    }

    /// One page of them, as they travel, in the order in which they were stored.
    package func records(of writer: ValueWriter, after seq: Int, limit: Int) throws(StoreError)
        -> [(seq: Int, encoded: [UInt8])]
    {
        // The plus keeps SQLite off the index by writer, with which it would sort them all for each page.
        try database.rows(
            "SELECT seq, record FROM \(name)_records WHERE seq > ? AND +writer = ? ORDER BY seq LIMIT ?",
            .int(seq), .int(writer.number), .int(limit)
        ) { (seq: $0.int(0), encoded: $0.blob(1)) }
    }

    /// Those of its values that are unset.
    package func unsetEntries(of writer: ValueWriter) throws(StoreError) -> [ValueEntry] {
        try database.rows(
            "SELECT seq, slot, version, fingerprint FROM \(name)_records WHERE writer = ? AND body_bytes IS NULL",
            .int(writer.number), item: ValueEntry.init)
    }

    package func entry(of writer: ValueWriter, slot: UInt64) throws(StoreError) -> ValueEntry? {
        try database.rows(
            "SELECT seq, slot, version, fingerprint FROM \(name)_records WHERE writer = ? AND slot = ?",
            .int(writer.number), .bits(slot), item: ValueEntry.init
        ).first
    }

    package func value(seq: Int) throws(StoreError) -> StoredValue {
        let rows = try database.rows(
            "SELECT writer, key, version, time, body_bytes, record FROM \(name)_records WHERE seq = ?",
            .int(seq)
        ) { row in
            StoredValue(
                seq: seq, writer: row.int(0), key: Topic(unchecked: row.text(1)), version: row.integer(2),
                time: row.timestamp(3), bodyBytes: row.isNull(4) ? nil : max(0, row.int(4)),
                record: row.blob(5))
        }
        guard let value = rows.first else { throw StoreError(.damaged, "it lacks a value that it lists") }
        return value
    }

    /// Of any writer, and whether set or unset. It is 0 if there is none.
    package func highestVersion(of key: Topic) throws(StoreError) -> Int64 {
        try database.integer("SELECT max(version) FROM \(name)_records WHERE key = ?", .text(key.text)) ?? 0
    }

    package func lastSeq() throws(StoreError) -> Int {
        Int(try database.integer("SELECT max(seq) FROM \(name)_records") ?? 0)
    }

    /// The slot must be free.
    package func insert(
        _ record: [UInt8], of writer: ValueWriter, key: Topic, slot: UInt64, version: Int64,
        fingerprint: UInt64, bodyBytes: Int?, time: Timestamp
    ) throws(StoreError) {
        try database.run(
            "INSERT INTO \(name)_records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", .int(writer.number),
            .bits(slot),
            .integer(version), .bits(fingerprint), .text(key.text), .integer(time.unixMilliseconds),
            .int(bodyBytes), .blob(record))
    }

    package func remove(seq: Int) throws(StoreError) {
        try database.run("DELETE FROM \(name)_records WHERE seq = ?", .int(seq))
    }
}

extension ValueWriter {
    fileprivate init(_ row: Database.Row) throws(StoreError) {
        self.init(
            number: row.int(0), id: try row.peerID(1), publicKey: row.blob(2), name: row.text(3),
            isOwn: row.bool(4), isVouchedFor: row.bool(5), setCount: row.int(6), unsetCount: row.int(7),
            bodyBytes: row.int(8), storedBytes: row.int(9), digest: row.bits(10), floor: row.integer(11),
            eras: row.blob(12)[...].bigEndianWords)
    }
}

extension ValueEntry {
    fileprivate init(_ row: Database.Row) {
        self.init(seq: row.int(0), slot: row.bits(1), version: row.integer(2), fingerprint: row.bits(3))
    }
}

extension TopicScope {
    /// No rule can spell a key of the daemon's own. Those of a share go by its name, and the others go
    /// wherever any value of their writer does.
    package func admits(key: Topic) -> Bool {
        guard key.isReserved else { return matches(key.text) }
        return ShareKey(key).map { matches($0.name) } ?? !isEmpty
    }
}
