import Synchronization

/// Open files that only a worker touches, even to close them. Closing can wait as long as any other call: for
/// a file server, or while a large deleted file is freed.
final class WorkerOwned<Value: Sendable> {
    private final class Box: Sendable {
        let value: Mutex<Value?>

        init(_ value: Value) { self.value = Mutex(value) }
    }

    private let box: Box
    private let worker: DiskWorker

    /// The caller must let go of `value` within the current event.
    init(_ value: Value, on worker: DiskWorker) {
        box = Box(value)
        self.worker = worker
    }

    deinit { worker.run { [box] in box.value.withLock { $0 = nil } } }

    func run<Output: Sendable>(
        _ job: @escaping @Sendable (inout Value) throws -> Output,
        completion: @escaping (Result<Output, TransferFailure>) -> Void = { _ in }
    ) {
        worker.run(
            { [box] in
                guard var value = box.value.withLock({ $0.take() }) else { throw TransferFailure.cancelled }
                defer { box.value.withLock { [value] in $0 = value } }
                return try job(&value)
            }, completion: completion)
    }
}
