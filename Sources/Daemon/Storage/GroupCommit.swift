import Model
import Systemd

/// Gathers what is submitted during one commit into the next, so that it all shares a sync.
final class GroupCommit<Item, Outcome> {
    /// Answers with one outcome for each item.
    typealias Commit = ([Item], @escaping (Result<[Outcome], PeerError>) -> Void) -> Void

    private let commit: Commit
    private var waiting: [(item: Item, completion: (Result<Outcome, PeerError>) -> Void)] = []
    private var isCommitting = false
    private var task: CoalescedTask?

    init(loop: EventLoop, commit: @escaping Commit) {
        self.commit = commit
        task = CoalescedTask(loop: loop) { [unowned self] in flush() }
    }

    func submit(_ item: Item, completion: @escaping (Result<Outcome, PeerError>) -> Void) {
        waiting.append((item, completion))
        task?.schedule()
    }

    private func flush() {
        guard !isCommitting, !waiting.isEmpty else { return }
        let batch = waiting
        (waiting, isCommitting) = ([], true)
        commit(batch.map(\.item)) { [self] result in
            for (index, entry) in batch.enumerated() { entry.completion(result.map { $0[index] }) }
            isCommitting = false
            task?.schedule()
        }
    }
}
