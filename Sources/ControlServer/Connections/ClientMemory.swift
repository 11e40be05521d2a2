import Model

/// How control connections share the memory budget.
///
/// Their ordinary buffers are counted in two pools, one for each direction, each of about an eighth of the
/// budget. However many clients there are, that leaves room for long lines and large events.
final class ClientMemory {
    /// The most that a connection's output may hold before its events wait.
    static let maxUnsentBytes = 1 << 20
    /// It may always hold this much.
    static let leastUnsentBytes = 8 << 10

    let budget: MemoryBudget
    let input: MemoryAccount
    let output: MemoryAccount
    let longLines: LongLines

    init(budget: MemoryBudget) {
        self.budget = budget
        input = MemoryAccount(in: budget)
        output = MemoryAccount(in: budget)
        longLines = LongLines(budget: budget)
    }

    /// The most that a line can take for so many bytes of stored messages: an escape has six.
    static func lineBytes(forMessages bytes: Int) -> Int { min(6 * bytes, Limits.controlLineBytes) }

    var freeBytes: Int { budget.freeBytes }

    /// How much one connection may hold of a pool. It shrinks as the pool or the budget fills.
    func allowance(in pool: MemoryAccount) -> Int { min(budget.limit / 8 - pool.held, freeBytes) / 16 }

    var unsentAllowance: Int { min(max(allowance(in: output), Self.leastUnsentBytes), Self.maxUnsentBytes) }

    /// For something that is no one client's, since several may be sent it.
    func makeClaim() -> MemoryClaim { MemoryClaim(on: MemoryAccount(in: budget)) }

    /// Counts lines that have been made, once for all the connections that are given them.
    func share(_ lines: [UInt8]) -> SharedBytes {
        SharedBytes(lines, claim: lines.count > Self.maxUnsentBytes ? makeClaim() : MemoryClaim(on: output))
    }
}
