import Model
import Runtime

/// While memory is short and unfinished sends hold over half of it, fails those on stalled
/// lanes, the fullest first.
///
/// Otherwise two peers that had filled their memory with sends to each other could not receive any of them.
final class StalledSends {
    private static let stallTime = Duration.seconds(5)
    private static let interval = Duration.seconds(1)

    private let loop: any EventLoop
    private let lanes: Lanes
    private let account: MemoryAccount
    private lazy var timer = Timer(on: loop) { [weak self] in self?.review() }

    /// `account` is that of all unfinished sends.
    init(loop: any EventLoop, lanes: Lanes, account: MemoryAccount) {
        self.loop = loop
        self.lanes = lanes
        self.account = account
        account.budget.onShortage.append { [weak self] in
            if let self, timer.deadline == nil { timer.fire(after: Self.interval) }
        }
    }

    private func review() {
        guard account.budget.isShort else { return }
        timer.fire(after: Self.interval)
        guard account.held > account.budget.limit / 2 else { return }
        let all = lanes.all.flatMap { owner in
            owner.senders.map {
                (owner: owner, sender: $0, bytes: $0.stalledBytes(for: Self.stallTime, now: loop.now))
            }
        }
        guard let fullest = all.max(by: { $0.bytes < $1.bytes }), fullest.bytes > 0 else { return }
        fullest.owner.giveWay(on: fullest.sender)
        // Those that wait take the memory first, which may be enough for them.
        timer.fire(after: .zero)
    }
}
