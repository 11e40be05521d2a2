import Model

package struct InboxPage: Sendable {
    /// Messages that were pruned before they could be read, whether they matched or not.
    package struct Gap: Equatable, Sendable {
        package let first: Int
        package let last: Int
        package let count: Int
    }

    package var messages: [StoredMessage] = []
    package var gap: Gap?
    /// Where the next page starts: the `after` to give.
    package var next: Int
    package var hasMore = false
    /// The size of message `next + 1`, if the page is empty because that one alone is too large for it.
    package var oversizedBytes: Int?
    /// It has more, and ends only because it has looked at enough for one `ReadStep`.
    package var endsWithStep = false

    fileprivate mutating func skip(through seq: Int) {
        guard seq > next else { return }
        gap = Gap(first: gap?.first ?? next + 1, last: seq, count: (gap?.count ?? 0) + seq - next)
        next = seq
    }
}

/// How far a search for the last few messages has got. It goes in steps, so that it holds up no commit.
package struct BackwardSearch: Sendable {
    /// Those that it has found come after this `seq`.
    package let after: Int
    /// How many more to look for from there. It is 0 once the search has ended.
    package let wanted: Int
}

extension Inbox {
    /// The oldest messages after `after`: up to `limit`, and within `maxBytes`. One that alone is larger has
    /// a page to itself if `allowsOversized`, and is otherwise left unread. It is one `ReadStep`, so it may
    /// have fewer, or none, although there are more.
    package func page(
        after: Int, filter: MessageFilter, limit: Int, maxBytes: Int, allowsOversized: Bool = true
    ) throws(StoreError)
        -> InboxPage
    {
        var page = InboxPage(next: after)
        var (rows, bytes) = (0, 0)
        let maxRows = ReadStep.rows(for: [filter])
        try database.scan(
            """
            SELECT seq, trusted, size, sender, topic, run, counter, name, time, file,
                CASE WHEN size <= 2048 THEN body END
            FROM inbox WHERE seq > ? ORDER BY seq
            """, [.int(after)]
        ) { row throws(StoreError) in
            let (seq, sender, topic) = (
                row.int(0), try row.peerID(3, probably: page.messages.last?.sender.id), row.text(4)
            )
            let isWanted = filter.matches(sender: sender, isTrusted: row.bool(1), topic: topic)
            rows += 1
            bytes += isWanted ? row.int(2) : 0
            let isFull = page.messages.count >= limit || (bytes > maxBytes && !page.messages.isEmpty)
            page.endsWithStep = rows > maxRows
            page.hasMore = page.endsWithStep || (isWanted && isFull)
            guard !page.hasMore else { return false }
            page.skip(through: seq - 1)
            guard !isWanted || bytes <= maxBytes || allowsOversized else {
                page.oversizedBytes = bytes
                page.hasMore = true
                return false
            }
            page.next = seq
            guard isWanted else { return true }
            // A large body is read only once it is known to be wanted.
            let body =
                row.isNull(10)
                ? try database.blob(table: "inbox", column: "body", rowID: seq) : row.blob(10)
            let id = row.messageID(run: 5, counter: 6)
            page.messages.append(
                StoredMessage(
                    seq: seq, sender: Sender(id: sender, name: row.text(7), isTrusted: row.bool(1)),
                    message: Message(
                        id: id, topic: try row.topic(4), body: body,
                        file: row.isNull(9) ? nil : try file(at: row.blob(9), seq: seq)),
                    time: row.timestamp(8)))
            return true
        }
        if !page.hasMore { page.skip(through: state.lastSeq) }
        return page
    }

    /// Looks back from `end` for `wanted` messages that match and come after `floor`.
    package func searchBack(from end: Int, floor: Int, filter: MessageFilter, wanted: Int) throws(StoreError)
        -> BackwardSearch
    {
        var search = BackwardSearch(after: floor, wanted: 0)
        var (rows, remaining) = (0, wanted)
        let maxRows = ReadStep.rows(for: [filter])
        try database.scan(
            "SELECT seq, trusted, sender, topic FROM inbox WHERE seq <= ? AND seq > ? ORDER BY seq DESC",
            [.int(end), .int(floor)]
        ) { row throws(StoreError) in
            guard remaining > 0, rows < maxRows else {
                search = BackwardSearch(after: row.int(0), wanted: remaining)
                return false
            }
            rows += 1
            if filter.matches(sender: try row.peerID(2), isTrusted: row.bool(1), topic: row.text(3)) {
                remaining -= 1
            }
            return true
        }
        return search
    }

    private func file(at path: [UInt8], seq: Int) throws(StoreError) -> AnnouncedFile? {
        try database.rows(
            "SELECT folder, EXISTS (SELECT 1 FROM received_files WHERE seq = ?1) FROM inbox WHERE seq = ?1",
            .int(seq)
        ) { AnnouncedFile(path: path, isFolder: $0.isNull(0) ? nil : $0.bool(0), isGone: !$0.bool(1)) }.first
    }
}
