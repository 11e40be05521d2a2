internal import Linux
internal import Model
internal import Synchronization

/// Lets tasks wait for descriptors without holding up a thread. One thread polls for them all.
final class Poller: Sendable {
    private struct Waiter {
        let interest: Poll.Interest
        let deadline: Instant?
        let continuation: CheckedContinuation<Result<Bool, PeerError>, Never>
    }

    private static let shared = Mutex<Poller?>(nil)

    private let changes: EventCounter
    private let lastTicket = Atomic(0)
    private let waiters = Mutex<[Int: Waiter]>([:])

    /// False at the deadline. True once the interest is met, or another task's in the same descriptor.
    @discardableResult
    static func wait(for interest: Poll.Interest, until deadline: Instant? = nil) async throws(PeerError)
        -> Bool
    {
        try await translating(start).wait(for: interest, until: deadline).get()
    }

    /// Starting takes a descriptor, so do it before opening anything that could not then be waited for.
    @discardableResult
    static func start() throws(SystemError) -> Poller {
        try shared.withLock { poller throws(SystemError) in
            if let poller { return poller }
            let started = try Poller()
            poller = started
            return started
        }
    }

    private init() throws(SystemError) {
        changes = try EventCounter(isBlocking: false)
        try Thread.start { while true { self.pollOnce() } }
    }

    private func wait(for interest: Poll.Interest, until deadline: Instant?) async -> Result<
        Bool, PeerError
    > {
        let ticket = lastTicket.add(1, ordering: .relaxed).newValue
        return await withTaskCancellationHandler {
            await withCheckedContinuation { continuation in
                waiters.withLock {
                    $0[ticket] = Waiter(interest: interest, deadline: deadline, continuation: continuation)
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
        // poll(2) refuses more entries than the process may have descriptors.
        let interests = Dictionary(current.map { ($0.value.interest.descriptorNumber, $0.value.interest) }) {
            $0.or($1)
        }
        do {
            let areMet = try Poll.wait(
                for: interests.values + [.readable(changes.descriptor)],
                until: current.compactMap(\.value.deadline).min())
            let (ready, now) = (Set(zip(interests.keys, areMet).filter(\.1).map(\.0)), SystemClock.now)
            for (ticket, waiter) in current {
                let isMet = ready.contains(waiter.interest.descriptorNumber)
                if isMet || waiter.deadline.map({ $0 <= now }) == true {
                    resume(ticket, with: .success(isMet))
                }
            }
        } catch {
            for (ticket, _) in current { resume(ticket, with: .failure(PeerError(describing: error))) }
        }
    }
}
