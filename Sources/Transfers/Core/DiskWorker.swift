import Disk
import Model
import Runtime

/// One line of a `DiskPool`. Its jobs run in order.
struct DiskWorker {
    let submit: (@escaping DiskPool.Job) -> Void

    func run<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value,
        completion: @escaping (Result<Value, TransferFailure>) -> Void = { _ in }
    ) {
        submit { thread, done in
            let finish = { (result: Result<Value, any Error>) in
                done()
                completion(result.mapError { $0 as? TransferFailure ?? .disk(PeerError(disk: $0)) })
            }
            switch thread {
            case .success(let thread): thread.run({ _ in Result(catching: job) }, completion: finish)
            case .failure(let error): finish(.failure(error))
            }
        }
    }
}
