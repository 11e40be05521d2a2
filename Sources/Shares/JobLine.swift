import Disk
import Model
import Runtime

/// Runs blocking jobs in order, on a thread that it has only while there are some.
final class JobLine {
    /// A fetch's or a client's jobs come in bursts.
    private static let idleTime = Duration.seconds(2)

    private(set) var waiting = 0
    private let loop: any EventLoop
    private var worker: BackgroundWorker?
    private lazy var idleTimer = Timer(on: loop) { [weak self] in
        if self?.waiting == 0 { self?.worker = nil }
    }

    init(loop: any EventLoop) { self.loop = loop }

    func run<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value,
        completion: @escaping (Result<Value, PeerError>) -> Void = { _ in }
    ) {
        let worker = worker ?? BackgroundWorker(loop: loop)
        self.worker = worker
        waiting += 1
        worker.run(job) { [self] result in
            waiting -= 1
            if waiting == 0 { idleTimer.fire(noLaterThan: loop.now + Self.idleTime) }
            completion(result.mapError(PeerError.init(disk:)))
        }
    }
}
