import Model
import Store

/// Gathers what is submitted during one commit into the next, so that it all shares a sync.
package final class GroupCommit<Item, Outcome> {
    package typealias Completion = (Result<[Outcome], StoreError>) -> Void
    /// Answers with one outcome for each item.
    package typealias Commit = ([Item], @escaping Completion) -> Void

    private let loop: any EventLoop
    private let commit: Commit
    private let maxWeight: Int
    private var waiting = Queue<(items: [Item], weight: Int, completion: Completion)>()
    private var isCommitting = false
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.flush() }

    /// A commit takes no more submissions once they weigh `maxWeight`, so that it holds other
    /// commits up only briefly.
    package init(loop: any EventLoop, maxWeight: Int = .max, commit: @escaping Commit) {
        self.loop = loop
        self.maxWeight = maxWeight
        self.commit = commit
    }

    package func submit(_ new: [Item], weight: Int = 1, completion: @escaping Completion) {
        waiting.append((new, weight, completion))
        task.schedule()
    }

    private func flush() {
        guard !isCommitting, !waiting.isEmpty else { return }
        var batch: [Item] = []
        var submitters: [(range: Range<Int>, completion: Completion)] = []
        var total = 0
        while total < maxWeight, let (items, weight, completion) = waiting.popFirst() {
            total += weight
            submitters.append((batch.count..<batch.count + items.count, completion))
            batch += items
        }
        isCommitting = true
        commit(batch) { [self, submitters] result in
            for (range, completion) in submitters { completion(result.map { Array($0[range]) }) }
            isCommitting = false
            task.schedule()
        }
    }
}
