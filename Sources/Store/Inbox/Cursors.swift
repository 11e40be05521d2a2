import Model

/// A named reader of the inbox.
package struct Cursor: Hashable, Sendable {
    package let label: Label
    /// It has acknowledged every message up to this `seq`.
    package var position: Int
    package var filter: MessageFilter
    /// The local user who last opened it. One from the first release has none.
    package var owner: UInt32?

    package var name: String { label.text }
}

/// How far the counting of cursors' backlogs has got. It goes in steps, so that it holds up no commit.
package struct BacklogCount: Sendable {
    /// Each with the number of messages that it matches and has not acknowledged.
    package fileprivate(set) var backlogs: [(cursor: Cursor, behind: Int)]
    fileprivate var position: Int
    /// Messages that arrive meanwhile are left out, or it might never end.
    fileprivate let end: Int

    package var isDone: Bool { position >= end }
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
    package func open(_ name: Label, filter: MessageFilter, after: Int?, by user: UInt32? = nil)
        throws(StoreError) -> Int?
    {
        let existing = all.first { $0.label == name }
        guard existing != nil || all.count < Self.maxCount else { return nil }
        let oldest = try database.integer(
            "SELECT coalesce((SELECT min(seq) - 1 FROM inbox), last_seq) FROM inbox_state")
        let cursor = Cursor(
            label: name, position: after ?? existing?.position ?? Int(oldest ?? 0), filter: filter,
            owner: user ?? existing?.owner)
        guard cursor != existing else { return cursor.position }
        try database.run(
            "REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?)", .text(name.text), .int(cursor.position),
            .filters(filter.topics),
            filter.sender.map { .blob($0.bytes) } ?? .null,
            .bool(filter.isTrustedOnly), .int(cursor.owner.map(Int.init)))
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

    /// The cursors as they are now, with nothing counted yet.
    package func startCount() throws(StoreError) -> BacklogCount {
        let end = Int(try database.integer("SELECT last_seq FROM inbox_state") ?? 0)
        return BacklogCount(
            backlogs: all.map { ($0, 0) }, position: all.map(\.position).min() ?? end, end: end)
    }

    /// Takes the count one `ReadStep` further.
    package func continueCount(_ earlier: BacklogCount) throws(StoreError) -> BacklogCount {
        var count = earlier
        var rows = 0
        var previous: PeerID?
        let maxRows = ReadStep.rows(for: count.backlogs.map(\.cursor.filter))
        try database.scan(
            "SELECT seq, sender, trusted, topic FROM inbox WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?",
            [.int(count.position), .int(count.end), .int(maxRows)]
        ) { row throws(StoreError) in
            let (seq, sender, topic) = (row.int(0), try row.peerID(1, probably: previous), row.text(3))
            let isTrusted = row.bool(2)
            for index in count.backlogs.indices
            where earlier.backlogs[index].cursor.awaits(
                seq, sender: sender, isTrusted: isTrusted, topic: topic)
            {
                count.backlogs[index].behind += 1
            }
            previous = sender
            count.position = seq
            rows += 1
            return true
        }
        if rows < maxRows { count.position = count.end }
        return count
    }
}

extension Cursor {
    fileprivate init(_ row: Database.Row) throws(StoreError) {
        do { label = try Label(row.text(0)) } catch { throw StoreError(.damaged, "it holds a bad cursor") }
        filter = MessageFilter()
        filter.topics = try row.filters(2)
        position = row.int(1)
        filter.senders = row.isNull(3) ? nil : [try row.peerID(3)]
        filter.isTrustedOnly = row.bool(4)
        owner = row.isNull(5) ? nil : UInt32(clamping: row.int(5))
    }

    func awaits(_ seq: Int, sender: PeerID, isTrusted: Bool, topic: String) -> Bool {
        seq > position && filter.matches(sender: sender, isTrusted: isTrusted, topic: topic)
    }
}
