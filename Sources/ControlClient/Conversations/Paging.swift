import ControlProtocol

/// A reader's place in the inbox or the outbox, which the daemon gives a page at a time.
package struct Paging: Sendable {
    /// The next call's parameters of these names.
    package private(set) var after: Int
    package private(set) var limit: Int?
    private var isAtEnd = false

    package init(after: Int, limit: Int? = nil) {
        self.after = after
        self.limit = limit
    }

    package var hasMore: Bool { !isAtEnd && limit ?? 1 > 0 }

    /// Moves past a page, and returns its messages.
    package mutating func take<Message>(_ page: Received<Page<Message>>) throws(CallFailure) -> [Received<
        Message
    >] {
        let outline: Page<NoMembers> = try page.fields.decoded()
        guard !outline.hasMore || outline.next > after else { throw .unreadable("its pages do not advance") }
        after = outline.next
        limit = limit.map { $0 - outline.messages.count }
        isAtEnd = !outline.hasMore
        return try page.items
    }
}
