import ControlProtocol
import Model

/// What a page gives as its `next`, and the call for the following page takes as its `after`.
package protocol PagePosition: JSONConvertible, Sendable {
    func isPast(_ other: Self) -> Bool
}

extension Int: PagePosition {
    package func isPast(_ other: Int) -> Bool { self > other }
}

extension String: PagePosition {
    /// The daemon orders names by their bytes, which `>` does not.
    package func isPast(_ other: String) -> Bool { other.utf8.lexicographicallyPrecedes(utf8) }
}

/// A reader's place in a list that the daemon gives a page at a time.
package struct Paging<Position: PagePosition>: Sendable {
    /// The next call's parameters of these names.
    package private(set) var after: Position
    package private(set) var limit: Int?
    private var isAtEnd = false

    package init(after: Position, limit: Int? = nil) {
        self.after = after
        self.limit = limit
    }

    package var hasMore: Bool { !isAtEnd && limit ?? 1 > 0 }

    /// Moves past a page, and returns its items without decoding them.
    package mutating func take<Reply: ItemHolder>(_ page: Received<Reply>) throws(CallFailure)
        -> [Received<Reply.Item>]
    {
        let items = try page.items
        let isLast = try !page.member("more", as: Bool.self)
        let next = try page.member("next", as: Position.self)
        guard isLast || next.isPast(after) else { throw .unreadable("its pages do not advance") }
        after = next
        limit = limit.map { $0 - items.count }
        isAtEnd = isLast
        return items
    }
}
