import Linux
import Model
import Systemd

/// Looks host names up off the event loop. Its thread starts with the first.
final class Resolver {
    private let loop: EventLoop
    private var worker: Worker<Void>?

    init(loop: EventLoop) { self.loop = loop }

    /// If the thread cannot be started, this look-up fails and the next tries again.
    func resolve(_ host: String, completion: @escaping (Result<[IPAddress], any Error>) -> Void) {
        do {
            if worker == nil { worker = try Worker(state: (), on: loop) }
            worker?.run({ _ in Result { try Names.addresses(ofHost: host) } }, completion: completion)
        } catch {
            loop.afterThisEvent { completion(.failure(error)) }
        }
    }
}
