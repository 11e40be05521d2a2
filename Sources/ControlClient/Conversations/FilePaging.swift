import ControlProtocol

/// A reader's place in `file.list`. Its tokens have no order, so pages advance if no token comes twice.
package struct FilePaging: Sendable {
    /// The next call's parameter. Nil before the first page, and after the last.
    package private(set) var after: String?
    private var seen: Set<String> = []

    package init() {}

    package mutating func advance(past page: FilesReply) throws(CallFailure) {
        if let next = page.next, !seen.insert(next).inserted { throw .unreadable("its pages do not advance") }
        after = page.next
    }
}
