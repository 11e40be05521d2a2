import Linux
import Model
import Runtime
import Synchronization

/// A worker on a thread of its own.
final class ThreadWorker<State>: Worker {
    /// `lock` guards `state`. A stored `Mutex<State>` would say so itself, but crashes Swift 6.0's compiler.
    private final class Shared: @unchecked Sendable {
        let jobs = Mutex(Queue<@Sendable (State) -> Void>())
        let isReleased = Atomic(false)
        let submitted: EventCounter
        let completed: EventCounter
        private let lock = Mutex(())
        private let state: State

        init(state: sending State) throws(SystemError) {
            self.state = state
            submitted = try EventCounter(isBlocking: true)
            completed = try EventCounter(isBlocking: false)
        }

        func withState<Value: Sendable>(_ job: @Sendable (State) -> Value) -> Value {
            lock.withLock { _ in job(state) }
        }

        func serve() {
            while !isReleased.load(ordering: .acquiring) {
                _ = submitted.take()
                while let job = jobs.withLock({ $0.popFirst() }) {
                    withState(job)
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
    private var watch: (any Watch)?

    /// The thread ends when this is released, which must be while it has no job.
    init(state: sending State, on loop: SystemdLoop) throws(SystemError) {
        shared = try Shared(state: state)
        watch = try loop.watch(shared.completed.descriptor, for: .readable) { [weak self] _ in
            for _ in 0..<(self?.shared.completed.take() ?? 0) { self?.completions.popFirst()?() }
        }
        try Thread.start { [shared] in shared.serve() }
    }

    deinit {
        shared.isReleased.store(true, ordering: .releasing)
        shared.submitted.increment()
    }

    func run<Value: Sendable>(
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

    func runNow<Value: Sendable>(_ job: @Sendable (State) -> Value) -> Value {
        shared.withState(job)
    }
}
