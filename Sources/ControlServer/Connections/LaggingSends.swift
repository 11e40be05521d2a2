import Model

/// A connection's sends that one recipient has and another lacks. While they fit in memory they do not count
/// against the connection's limit on calls, so each member of a group goes at its own pace.
final class LaggingSends {
    /// Counts some sends for as long as it is kept, which may be longer than their connection lasts.
    final class Entry {
        private let owner: LaggingSends
        private let load: (count: Int, bytes: Int)
        private let claim: MemoryClaim

        fileprivate init(in owner: LaggingSends, count: Int, bytes: Int, overheadBytes: Int) {
            self.owner = owner
            load = (count, bytes)
            claim = MemoryClaim(on: owner.account, bytes: bytes + overheadBytes)
            owner.load = (owner.load.count + count, owner.load.bytes + bytes)
        }

        deinit { owner.load = (owner.load.count - load.count, owner.load.bytes - load.bytes) }
    }

    /// About 150,000 short lines. Past it, the connection's requests wait for the slowest recipient.
    private static let maxBytes = 48 << 20

    private let account: MemoryAccount
    private var load = (count: 0, bytes: 0)

    init(in budget: MemoryBudget) { account = MemoryAccount(in: budget) }

    /// The part of the connection's load that does not count now.
    var excused: (count: Int, bytes: Int) {
        account.held < Self.maxBytes && account.admits(1, .optional) ? load : (0, 0)
    }

    /// `bytes` are those of the requests' lines, which are longer than their bodies. Nil if there is no room.
    func add(count: Int, bytes: Int, overheadBytes: Int) -> Entry? {
        guard account.admits(bytes + overheadBytes) else { return nil }
        return Entry(in: self, count: count, bytes: bytes, overheadBytes: overheadBytes)
    }
}
