import Model

/// Which lasting values a reader wants. It never gets those that are unset, or the daemon's own keys.
package struct ValueQuery: Sendable {
    /// Only its topics count.
    package var keys = MessageFilter()
    /// The `number` of one writer.
    package var writer: Int?
    /// Only the value with the highest version of each key, and of those the one whose
    /// writer has the highest ID.
    package var isNewestOnly = false

    package init() {}
}

package struct ValuePage: Sendable {
    /// In the order in which they were stored.
    package var values: [StoredValue] = []
    /// Every record up to this `seq` has been looked at.
    package var next: Int
    package var hasMore = false
}

extension ValueTable {
    /// A few keys are looked up in the index, unless fewer records than this are left to look through.
    private static let leastSpanForIndex = 1024
    private static let maxIndexedKeys = 16
    /// Reading a value takes as long as looking through several.
    private static let maxValuesPerStep = 512

    /// Takes one `ReadStep`. It stops once it has `limit` values or `maxBytes` of them.
    package func page(after start: Int, of query: ValueQuery, limit: Int, maxBytes: Int) throws(StoreError)
        -> ValuePage
    {
        let end = max(start, try lastSeq())
        let (candidates, reach) = try candidates(in: start..<end, for: query)
        var page = ValuePage(next: reach)
        var newest: [Topic: Int] = [:]
        var bytes = 0
        for (seq, key) in candidates {
            guard page.values.count < min(limit, Self.maxValuesPerStep), bytes < maxBytes else {
                page.next = seq - 1
                break
            }
            if query.isNewestOnly {
                if newest[key] == nil { newest[key] = try self.newest(key, of: query.writer)?.seq }
                guard newest[key] == seq else { continue }
            }
            let value = try value(seq: seq)
            page.values.append(value)
            bytes += value.record.count
        }
        page.hasMore = page.next < end
        return page
    }

    /// Gives the matching values whose `seq` is past the start of `span`, and how far it has looked.
    private func candidates(in span: Range<Int>, for query: ValueQuery) throws(StoreError)
        -> (values: [(seq: Int, key: Topic)], reach: Int)
    {
        var found: [(seq: Int, key: Topic)] = []
        var reach = span.upperBound
        var rows = 0
        func consider(_ row: Database.Row) -> Bool {
            let key = Topic(unchecked: row.text(2))
            rows += 1
            reach = row.int(0)
            if !row.isNull(3), query.writer ?? row.int(1) == row.int(1), !key.isReserved,
                query.keys.matches(topic: key.text)
            {
                found.append((row.int(0), key))
            }
            return true
        }
        let filters = query.keys.topics
        guard span.count >= Self.leastSpanForIndex, (1...Self.maxIndexedKeys).contains(filters.count),
            filters.allSatisfy({ $0.exactTopic != nil })
        else {
            let maxRows = ReadStep.rows(for: [query.keys])
            try database.scan(
                "SELECT seq, writer, key, body_bytes FROM \(name)_records WHERE seq > ? ORDER BY seq LIMIT ?",
                [.int(span.lowerBound), .int(maxRows)], visit: consider)
            return (found, rows < maxRows ? span.upperBound : reach)
        }
        for filter in Set(filters) {
            try database.scan(
                """
                SELECT seq, writer, key, body_bytes FROM \(name)_records INDEXED BY \(name)_records_by_key
                WHERE key = ? AND seq > ?
                """, [.text(filter.text), .int(span.lowerBound)], visit: consider)
        }
        return (found.sorted { $0.seq < $1.seq }, span.upperBound)
    }

    /// Those of the key that are set and small, by any writer or by the one with this `number`.
    package func smallValues(of key: Topic, by writer: Int?) throws(StoreError) -> [StoredValue] {
        try database.rows(
            "SELECT seq FROM \(name)_records INDEXED BY \(name)_records_by_key WHERE key = ?1 AND body_bytes <= 256 AND writer = coalesce(?2, writer)",
            .text(key.text), .int(writer)
        ) { $0.int(0) }.map(value(seq:))
    }

    /// The lowest key above `after` that is set.
    package func nextKey(after: String) throws(StoreError) -> Topic? {
        try database.rows(
            "SELECT key FROM \(name)_records WHERE key > ? AND body_bytes IS NOT NULL ORDER BY key LIMIT 1",
            .text(after)
        ) { Topic(unchecked: $0.text(0)) }.first
    }

    /// Among the values of the key that are set, by any writer or by the one with this `number`.
    package func newest(_ key: Topic, of writer: Int?) throws(StoreError) -> (
        seq: Int, version: Int64, writer: PeerID
    )? {
        try database.rows(
            """
            SELECT seq, version, id FROM \(name)_records CROSS JOIN \(name)_writers ON number = writer
            WHERE key = ?1 AND \(name)_records.body_bytes IS NOT NULL AND writer = coalesce(?2, writer)
            ORDER BY version DESC, id DESC LIMIT 1
            """, .text(key.text), .int(writer)
        ) { row throws(StoreError) in (seq: row.int(0), version: row.integer(1), writer: try row.peerID(2)) }
        .first
    }
}
