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

    fileprivate mutating func skip(through seq: Int) {
        guard seq > next else { return }
        gap = Gap(first: gap?.first ?? next + 1, last: seq, count: (gap?.count ?? 0) + seq - next)
        next = seq
    }
}

extension Inbox {
    /// Keeps a search for rare messages from holding up commits.
    private static let maxRowsPerPage = 50_000

    /// The oldest messages after `after`: up to `limit`, and within `maxBytes` unless one alone is larger.
    package func page(after: Int, filter: MessageFilter, limit: Int, maxBytes: Int) throws(StoreError)
        -> InboxPage
    {
        var page = InboxPage(next: after)
        var (rows, bytes) = (0, 0)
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
            page.hasMore = rows > Self.maxRowsPerPage || (isWanted && isFull)
            guard !page.hasMore else { return false }
            page.skip(through: seq - 1)
            page.next = seq
            guard isWanted else { return true }
            // A large body is read only once it is known to be wanted.
            let body =
                row.isNull(10)
                ? try database.rows("SELECT body FROM inbox WHERE seq = ?", .int(seq)) { $0.blob(0) }
                : [row.blob(10)]
            let id = row.messageID(run: 5, counter: 6)
            page.messages.append(
                StoredMessage(
                    seq: seq, sender: Sender(id: sender, name: row.text(7), isTrusted: row.bool(1)),
                    message: Message(
                        id: id, topic: (try? Topic(topic)) ?? .none, body: body.first ?? [],
                        file: row.isNull(9) ? nil : row.blob(9)),
                    time: row.timestamp(8)))
            return true
        }
        if !page.hasMore { page.skip(through: state.lastSeq) }
        return page
    }
}
