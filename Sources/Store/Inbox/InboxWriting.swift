import Model

extension Message {
    /// What it counts for against the inbox's size.
    package var inboxBytes: Int {
        body.count + topic.text.utf8.count + (file?.path.count ?? 0) + Inbox.overheadBytes
    }
}

extension Inbox {
    private static let rowsPerStatement = Insertion.rowsPerStatement
    private static let insertOne = insertion(rows: 1, sharesTopic: true)
    private static let insertMany = insertion(rows: rowsPerStatement, sharesTopic: true)
    private static let insertManyTopics = insertion(rows: rowsPerStatement, sharesTopic: false)

    /// Their `seq`s must follow one another.
    func insert(_ messages: ArraySlice<StoredMessage>) throws(StoreError) {
        var rest = messages
        while let first = rest.first {
            let alike = rest.prefix(Self.rowsPerStatement).prefix { $0.isAlike(first) }
            if alike.count == Self.rowsPerStatement {
                try insert(alike, like: first)
            } else {
                for index in alike.indices { try insert(alike[index...index], like: alike[index]) }
            }
            rest = rest.dropFirst(alike.count)
        }
    }

    private func insert(_ rows: ArraySlice<StoredMessage>, like first: StoredMessage) throws(StoreError) {
        let sharesTopic = rows.allSatisfy { $0.message.topic == first.message.topic }
        var values: [Database.Value] = [
            .int(first.seq), .bool(first.sender.isTrusted), .blob(first.sender.id.bytes),
            .text(first.message.topic.text),
            .bits(first.message.id.run.value), .text(first.sender.name),
            .integer(first.time.unixMilliseconds),
        ]
        values.reserveCapacity(7 + 5 * rows.count)
        for row in rows {
            values.append(.int(row.message.inboxBytes))
            values.append(.bits(row.message.id.counter))
            values.append(row.message.file.map { .blob($0.path) } ?? .null)
            values.append(.blob(row.message.body))
            if !sharesTopic { values.append(.text(row.message.topic.text)) }
        }
        let sql = rows.count == 1 ? Self.insertOne : sharesTopic ? Self.insertMany : Self.insertManyTopics
        try database.scan(sql, values) { _ in true }
    }

    private static func insertion(rows: Int, sharesTopic: Bool) -> String {
        let tuples = (0..<rows).map { row in
            let own = 8 + (sharesTopic ? 4 : 5) * row
            let topic = sharesTopic ? 4 : own + 4
            return
                "(?1 + \(row), ?2, ?\(own), ?3, ?\(topic), ?5, ?\(own + 1), ?6, ?7, ?\(own + 2), ?\(own + 3))"
        }
        // A failure rolls back the whole transaction anyway, so SQLite need keep no journal of the statement.
        let columns = "seq, trusted, size, sender, topic, run, counter, name, time, file, body"
        return "INSERT OR FAIL INTO inbox (\(columns)) VALUES " + tuples.joined(separator: ", ")
    }
}
