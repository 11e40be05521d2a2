import Model

/// Gives long lines their reservations in turn.
///
/// All of them are one party, so together they take about half of the budget at most. They also have one
/// place among those that wait for it, so other work does not wait behind each of them.
final class LongLines {
    private let account: MemoryAccount
    private var next: MemoryClaim
    /// Oldest first.
    private var waiting: [InputMemory] = []
    private var prefersNewest = false

    init(budget: MemoryBudget) {
        account = MemoryAccount(in: budget)
        next = MemoryClaim(on: account)
    }

    func add(_ input: InputMemory) {
        waiting.append(input)
        if waiting.count == 1 { serve() }
    }

    func remove(_ input: InputMemory) {
        waiting.removeAll { $0 === input }
        if waiting.isEmpty { next = MemoryClaim(on: account) }
    }

    /// Gives the next turn to the newest line, which might otherwise wait for many others
    /// to stall one by one.
    func noteStall() { prefersNewest = !waiting.isEmpty }

    private func serve() {
        while !waiting.isEmpty,
            next.grow(to: Limits.controlLineBytes, retry: { [weak self] in self?.serve() })
        {
            let input = prefersNewest ? waiting.removeLast() : waiting.removeFirst()
            prefersNewest = false
            input.grant(next)
            next = MemoryClaim(on: account)
        }
    }
}
