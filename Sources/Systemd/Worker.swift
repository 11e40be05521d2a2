import Linux
import Model
import Synchronization

/// A thread that owns `State` and runs jobs on it in order, so that the event loop never waits for a disk.
/// Callers bound how many jobs they have waiting.
package final class Worker<State> {
    private final class Shared: Sendable {
        let state: Mutex<State>
        let jobs = Mutex(Queue<@Sendable (State) -> Void>())
        let submitted: EventCounter
        let completed: EventCounter

        init(state: sending State) throws(SystemError) {
            submitted = try EventCounter(isBlocking: true)
            completed = try EventCounter(isBlocking: false)
            self.state = Mutex(state)
        }

        func serve() {
            while true {
                _ = submitted.take()
                while let job = jobs.withLock({ $0.popFirst() }) {
                    state.withLock { job($0) }
                    completed.increment()
                }
            }
        }
    }

    private final class Slot<Value: Sendable>: Sendable {
        let value = Mutex<Value?>(nil)
    }

    private let shared: Shared
    private var completions = Queue<() -> Void>()
    private var watch: Watch?

    /// The thread lasts as long as the process.
    package init(state: sending State, on loop: EventLoop) throws(SystemError) {
        shared = try Shared(state: state)
        watch = try Watch(shared.completed.descriptor, for: .readable, on: loop) { [weak self] _ in
            for _ in 0..<(self?.shared.completed.take() ?? 0) { self?.completions.popFirst()?() }
        }
        try Thread.start { [shared] in shared.serve() }
    }

    /// `completion` runs on the event loop.
    package func run<Value: Sendable>(
        _ job: @escaping @Sendable (State) -> Value, completion: @escaping (Value) -> Void
    ) {
        let slot = Slot<Value>()
        completions.append { if let value = slot.value.withLock({ $0.take() }) { completion(value) } }
        shared.jobs.withLock {
            $0.append { state in
                let value = job(state)
                slot.value.withLock { $0 = value }
            }
        }
        shared.submitted.increment()
    }
}
