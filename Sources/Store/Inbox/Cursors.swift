import Model

/// A named reader of the inbox.
package struct Cursor: Hashable, Sendable {
    package let label: Label
    /// It has acknowledged every message up to this `seq`.
    package var position: Int
    package var filter: MessageFilter

    package var name: String { label.text }
}

package final class Cursors {
    package static let maxCount = 256

    package private(set) var all: [Cursor] = []
    private let database: Database

    init(database: Database) throws(StoreError) {
        self.database = database
        all = try database.rows("SELECT * FROM cursors ORDER BY name", item: Cursor.init)
    }

    /// Makes the cursor or gives it a new filter, and returns its position; nil if there are too many.
    /// Without `after`, a new one starts at the oldest message.
    package func open(_ name: Label, filter: MessageFilter, after: Int?) throws(StoreError) -> Int? {
        let existing = all.first { $0.label == name }
        guard existing != nil || all.count < Self.maxCount else { return nil }
        let oldest = try database.integer(
            "SELECT coalesce((SELECT min(seq) - 1 FROM inbox), last_seq) FROM inbox_state")
        let cursor = Cursor(
            label: name, position: after ?? existing?.position ?? Int(oldest ?? 0), filter: filter)
        guard cursor != existing else { return cursor.position }
        try database.run(
            "REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)", .text(name.text), .int(cursor.position),
            .text(filter.topics.map { $0.text + "\n" }.joined()),
            filter.sender.map { .blob($0.bytes) } ?? .null,
            .bool(filter.isTrustedOnly))
        all = (all.filter { $0.label != name } + [cursor]).sorted { $0.label < $1.label }
        return cursor.position
    }

    /// Never moves one back. Returns the names that exist.
    package func advance(_ positions: [Label: Int]) throws(StoreError) -> Set<Label> {
        try database.transaction { () throws(StoreError) in
            for (name, seq) in positions {
                try database.run(
                    "UPDATE cursors SET position = ?2 WHERE name = ?1 AND position < ?2", .text(name.text),
                    .int(seq))
            }
        }
        for index in all.indices {
            all[index].position = max(all[index].position, positions[all[index].label] ?? 0)
        }
        return Set(all.map(\.label))
    }

    /// False if there is none.
    package func delete(_ name: Label) throws(StoreError) -> Bool {
        try database.run("DELETE FROM cursors WHERE name = ?", .text(name.text))
        all.removeAll { $0.label == name }
        return database.changes > 0
    }

    /// Each with the number of messages that it matches and has not acknowledged.
    package func withBacklogs() throws(StoreError) -> [(cursor: Cursor, behind: Int)] {
        var result = all.map { (cursor: $0, behind: 0) }
        guard let start = all.map(\.position).min() else { return [] }
        var previous: PeerID?
        try database.scan("SELECT seq, sender, trusted, topic FROM inbox WHERE seq > ?", [.int(start)]) {
            row throws(StoreError) in
            let (seq, sender, topic) = (row.int(0), try row.peerID(1, probably: previous), row.text(3))
            previous = sender
            for index in result.indices
            where all[index].awaits(seq, sender: sender, isTrusted: row.bool(2), topic: topic) {
                result[index].behind += 1
            }
            return true
        }
        return result
    }
}

extension Cursor {
    fileprivate init(_ row: Database.Row) throws(StoreError) {
        // Each topic ends in a newline, since one may be empty.
        let topics = row.blob(2).split(separator: 10, omittingEmptySubsequences: false).dropLast()
        filter = MessageFilter()
        do {
            label = try Label(row.text(0))
            filter.topics = try topics.map { try TopicFilter(String(decoding: $0, as: UTF8.self)) }
        } catch {
            throw StoreError(.damaged, "it holds a bad cursor")
        }
        position = row.int(1)
        filter.senders = row.isNull(3) ? nil : [try row.peerID(3)]
        filter.isTrustedOnly = row.bool(4)
    }

    func awaits(_ seq: Int, sender: PeerID, isTrusted: Bool, topic: String) -> Bool {
        seq > position && filter.matches(sender: sender, isTrusted: isTrusted, topic: topic)
    }
}
