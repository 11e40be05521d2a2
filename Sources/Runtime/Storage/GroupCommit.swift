import Store

/// Gathers what is submitted during one commit into the next, so that it all shares a sync.
package final class GroupCommit<Item, Outcome> {
    package typealias Completion = (Result<[Outcome], StoreError>) -> Void
    /// Answers with one outcome for each item.
    package typealias Commit = ([Item], @escaping Completion) -> Void

    private let loop: any EventLoop
    private let commit: Commit
    private var items: [Item] = []
    private var waiting: [(range: Range<Int>, completion: Completion)] = []
    private var isCommitting = false
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.flush() }

    package init(loop: any EventLoop, commit: @escaping Commit) {
        self.loop = loop
        self.commit = commit
    }

    package func submit(_ new: [Item], completion: @escaping Completion) {
        waiting.append((items.count..<items.count + new.count, completion))
        items += new
        task.schedule()
    }

    private func flush() {
        guard !isCommitting, !waiting.isEmpty else { return }
        let (batch, submitters) = (items, waiting)
        items = []
        waiting = []
        isCommitting = true
        commit(batch) { [self] result in
            for (range, completion) in submitters { completion(result.map { Array($0[range]) }) }
            isCommitting = false
            task.schedule()
        }
    }
}
