/// The one bound on the bodies, lines and buffers that a daemon holds, and the rule by
/// which parties share it.
///
/// A party may grow only while it would hold no more than is free. So one party takes about half at most,
/// whoever holds most is stopped first, and there is always room left for one that holds little.
package final class MemoryBudget {
    package enum Need {
        /// Some work cannot go on without the memory.
        case required
        /// The memory would only make things faster, or is for work that nobody waits for. Such uses stop
        /// once half of the budget is in use.
        case optional
    }

    private struct Waiter {
        weak var claim: MemoryClaim?
        let bytes: Int
        let need: Need
        let retry: () -> Void
    }

    /// It leaves room for the longest control line beside the largest message.
    package static let leastLimit = 64 << 20
    /// Larger requests leave an eighth of the budget to smaller ones.
    private static let smallBytes = 1 << 20

    package var limit: Int { didSet { noteRelease() } }
    package private(set) var used = 0
    /// The most that has been in use since `resetPeak`.
    package private(set) var peak = 0
    /// Called when `wakeWaiters` should be, once the current event has been handled.
    package var onWakeDue: (() -> Void)?
    /// Each is called when `isShort` may have become true. None may change a claim.
    package var onShortage: [() -> Void] = []
    /// Called whenever `used` has fallen. It must not change any claim.
    package var onRelease: (() -> Void)?

    private var waiters: [Waiter] = []

    package init(limit: Int) { self.limit = limit }

    package func resetPeak() { peak = used }

    /// It is negative while memory that could not wait has passed the limit.
    package var freeBytes: Int { limit - used }

    /// Some work is held up for lack of memory.
    package var hasWaiters: Bool { waiters.contains { $0.claim != nil } }

    /// Some work waits, or memory that could not wait has passed the limit.
    package var isShort: Bool { used > limit || hasWaiters }

    /// Lets those that now have room try again, oldest first.
    package func wakeWaiters() {
        let all = waiters
        waiters = []
        var remaining: [Waiter] = []
        for waiter in all {
            guard let claim = waiter.claim else { continue }
            guard claim.account.admits(waiter.bytes - claim.bytes, waiter.need) else {
                remaining.append(waiter)
                continue
            }
            waiter.retry()
        }
        // A retry may have begun to wait anew, which replaces its claim's earlier wait.
        waiters = remaining.filter { old in !waiters.contains { $0.claim === old.claim } } + waiters
    }

    func admits(_ bytes: Int, _ need: Need, held: Int) -> Bool {
        guard bytes > 0 else { return true }
        let free = (need == .optional ? limit / 2 : limit) - used
        return bytes + max(held, bytes > Self.smallBytes && need == .required ? limit / 8 : 0) <= free
    }

    func add(_ bytes: Int) {
        used += bytes
        peak = max(peak, used)
        if bytes < 0 { noteRelease() } else if used > limit { noteShortage() }
    }

    func wait(for claim: MemoryClaim, toHold bytes: Int, _ need: Need, retry: @escaping () -> Void) {
        let waiter = Waiter(claim: claim, bytes: bytes, need: need, retry: retry)
        if let index = waiters.firstIndex(where: { $0.claim === claim }) {
            waiters[index] = waiter
        } else {
            waiters.append(waiter)
        }
        noteShortage()
    }

    private func noteShortage() { for observer in onShortage { observer() } }

    private func noteRelease() {
        if !waiters.isEmpty { onWakeDue?() }
        onRelease?()
    }
}

/// What one party, such as a peer or a client, holds of the budget.
package final class MemoryAccount {
    package let budget: MemoryBudget
    package private(set) var held = 0

    package init(in budget: MemoryBudget) { self.budget = budget }

    /// Whether it may take this much more.
    package func admits(_ bytes: Int, _ need: MemoryBudget.Need = .required) -> Bool {
        budget.admits(bytes, need, held: held)
    }

    fileprivate func add(_ bytes: Int) {
        held += bytes
        budget.add(bytes)
    }
}

/// The memory of one buffer or body, counted for as long as this is kept.
package final class MemoryClaim {
    package let account: MemoryAccount
    /// Setting it asks nobody, which suits memory that is already in use.
    package var bytes = 0 { didSet { if bytes != oldValue { account.add(bytes - oldValue) } } }

    package init(on account: MemoryAccount, bytes: Int = 0) {
        self.account = account
        self.bytes = bytes
        account.add(bytes)
    }

    deinit { account.add(-bytes) }

    /// Raises the claim to at least `total`, if the account admits that. Otherwise it returns false,
    /// and `retry` is called once when there is room, in place of any earlier one. `retry` must not
    /// keep the claim alive.
    package func grow(to total: Int, _ need: MemoryBudget.Need = .required, retry: @escaping () -> Void)
        -> Bool
    {
        guard account.admits(total - bytes, need) else {
            account.budget.wait(for: self, toHold: total, need, retry: retry)
            return false
        }
        bytes = max(bytes, total)
        return true
    }
}
