import Disk
import Model
import Runtime

/// A worker for calls on files. Jobs run in order.
struct DiskWorker {
    private let worker: BackgroundWorker

    init(loop: any EventLoop) { worker = BackgroundWorker(loop: loop) }

    func run<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value,
        completion: @escaping (Result<Value, TransferFailure>) -> Void = { _ in }
    ) {
        worker.run(job) { completion($0.mapError { $0 as? TransferFailure ?? .disk(PeerError(disk: $0)) }) }
    }
}
