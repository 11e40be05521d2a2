import ControlProtocol

/// A reader's place in `file.list`. Its tokens have no order, so pages advance if no token comes twice.
package struct FilePaging: Sendable {
    /// The next call's parameter. Nil before the first page, and after the last.
    package private(set) var after: String?
    private var seen: Set<String> = []
    private var hasStartedAgain = false

    package init() {}

    package mutating func advance(past page: FilesReply) throws(CallFailure) {
        if let next = page.next, !seen.insert(next).inserted { throw .unreadable("its pages do not advance") }
        after = page.next
    }

    /// Call when the daemon has refused a page's parameters. It forgets a listing at a restart or after a pause,
    /// so one is begun again, once. Returns whether it is, and the pages so far are to be dropped.
    package mutating func startAgain() -> Bool {
        guard after != nil, !hasStartedAgain else { return false }
        (after, seen, hasStartedAgain) = (nil, [], true)
        return true
    }
}
