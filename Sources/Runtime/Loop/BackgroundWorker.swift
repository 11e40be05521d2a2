/// A worker for calls that block, which starts with its first job. Jobs run in order.
package final class BackgroundWorker {
    private let loop: any EventLoop
    private var worker: (any Worker<Void>)?

    package init(loop: any EventLoop) { self.loop = loop }

    /// If the worker cannot be started, this job fails and the next tries again.
    package func run<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value,
        completion: @escaping (Result<Value, any Error>) -> Void
    ) {
        do {
            if worker == nil { worker = try loop.makeWorker(state: ()) }
            worker?.run({ _ in Result(catching: job) }, completion: completion)
        } catch {
            loop.afterThisEvent { completion(.failure(error)) }
        }
    }
}
