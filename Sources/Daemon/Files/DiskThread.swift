import Disk
import Model
import Systemd

/// A thread for file work, started when it is first needed. Jobs run in order.
final class DiskThread {
    private let loop: EventLoop
    private var worker: Worker<Void>?

    init(loop: EventLoop) { self.loop = loop }

    func run<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value,
        completion: @escaping (Result<Value, PeerError>) -> Void = { _ in }
    ) {
        do {
            if worker == nil { worker = try Worker(state: (), on: loop) }
            worker?.run(
                { _ in Result(catching: job).mapError(PeerError.init(disk:)) }, completion: completion)
        } catch {
            loop.afterThisEvent { completion(.failure(PeerError(disk: error))) }
        }
    }
}
