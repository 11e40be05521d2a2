internal import Linux
internal import Model
internal import Synchronization

/// Lets tasks wait for descriptors without holding up a thread. One thread polls for them all.
final class Poller: Sendable {
    private struct Waiter {
        let interests: [Poll.Interest?]
        let deadline: Instant?
        let continuation: CheckedContinuation<Result<Bool, PeerError>, Never>
    }

    private static let shared = Mutex<Poller?>(nil)

    private let changes: EventCounter
    private let lastTicket = Atomic(0)
    private let waiters = Mutex<[Int: Waiter]>([:])

    /// True once any interest is met, and false at the deadline.
    @discardableResult
    static func wait(for interests: [Poll.Interest?], until deadline: Instant? = nil) async throws(PeerError)
        -> Bool
    {
        let poller = try shared.withLock { poller throws(PeerError) in
            let running = try translating { try poller ?? Poller() }
            poller = running
            return running
        }
        return try await poller.wait(for: interests, until: deadline).get()
    }

    private init() throws(SystemError) {
        changes = try EventCounter(isBlocking: false)
        try Thread.start { while true { self.pollOnce() } }
    }

    private func wait(for interests: [Poll.Interest?], until deadline: Instant?) async -> Result<
        Bool, PeerError
    > {
        let ticket = lastTicket.add(1, ordering: .relaxed).newValue
        return await withTaskCancellationHandler {
            await withCheckedContinuation { continuation in
                waiters.withLock {
                    $0[ticket] = Waiter(interests: interests, deadline: deadline, continuation: continuation)
                }
                if Task.isCancelled { resume(ticket, with: .failure(.taskCancelled)) }
                changes.increment()
            }
        } onCancel: {
            resume(ticket, with: .failure(.taskCancelled))
            // A descriptor cannot close while the thread polls it.
            changes.increment()
        }
    }

    private func resume(_ ticket: Int, with outcome: Result<Bool, PeerError>) {
        waiters.withLock { $0.removeValue(forKey: ticket) }?.continuation.resume(returning: outcome)
    }

    private func pollOnce() {
        _ = changes.take()
        let current = waiters.withLock { Array($0) }
        do {
            var ready = try Poll.wait(
                for: current.flatMap(\.value.interests) + [.readable(changes.descriptor)],
                until: current.compactMap(\.value.deadline).min())[...]
            let now = SystemClock.now
            for (ticket, waiter) in current {
                let isMet = ready.prefix(waiter.interests.count).contains(true)
                ready = ready.dropFirst(waiter.interests.count)
                if isMet || waiter.deadline.map({ $0 <= now }) == true {
                    resume(ticket, with: .success(isMet))
                }
            }
        } catch {
            for (ticket, _) in current { resume(ticket, with: .failure(PeerError(describing: error))) }
        }
    }
}
