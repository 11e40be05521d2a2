import Disk
import Model
import Runtime
import Synchronization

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

/// State that only the jobs of one line touch. After a job has failed, it is gone, and later ones fail in the same way.
final class Confined<State: Sendable>: Sendable {
    private let state = Mutex<Result<State, PeerError>>(.failure(PeerError(.cancelled, "it has ended")))

    func set(_ value: State) { state.withLock { $0 = .success(value) } }

    func use<Value: Sendable>(_ job: (inout State) throws -> Value) throws -> Value {
        // It is taken out, so that changing it copies nothing.
        var value = try state.withLock { held in
            defer { if case .success = held { held = .failure(PeerError(.cancelled, "it has ended")) } }
            return try held.get()
        }
        do {
            let result = try job(&value)
            set(value)
            return result
        } catch {
            state.withLock { $0 = .failure(PeerError(disk: error)) }
            throw error
        }
    }
}
