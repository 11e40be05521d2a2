import Linux
import Model
import Systemd

/// Looks host names up off the event loop. Its thread starts with the first.
final class Resolver {
    private let loop: EventLoop
    private lazy var worker = try? Worker(state: (), on: loop)

    init(loop: EventLoop) { self.loop = loop }

    func resolve(_ host: String, completion: @escaping (Result<[IPAddress], Names.Unresolved>) -> Void) {
        worker?.run(
            { _ in Result { () throws(Names.Unresolved) in try Names.addresses(ofHost: host) } },
            completion: completion)
    }
}
