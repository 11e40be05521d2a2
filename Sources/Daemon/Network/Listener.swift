import Glibc
import Linux
import Model
import Session

/// Accepts links and takes them through their greeting.
final class Listener {
    /// Past this, the oldest handshake from the address that has most gives way, so that
    /// connections which never finish cannot shut out real ones.
    private static let maxGreetings = 192

    var onGreeted: ((GreetedLink) -> Void)?

    private let node: Node
    private var acceptor: Acceptor?
    private var greetings: [LinkID: Greeting] = [:]

    /// Sets `node.port`.
    init(node: Node) throws {
        self.node = node
        let socket: FileDescriptor
        do {
            socket = try TCPSocket.listen(port: node.settings.port ?? Release.defaultPort)
        } catch {
            guard error.code == EADDRINUSE, node.settings.port == nil else {
                throw FatalError("\(error); name another with --port")
            }
            socket = try TCPSocket.listen(port: 0)
        }
        node.port = socket.localEndpoint?.port ?? 0
        if node.settings.port == nil, node.port != Release.defaultPort {
            node.health.raise(.portTaken(using: node.port))
        }
        acceptor = try Acceptor(socket, node: node) { [unowned self] in greet($0) }
    }

    func close() { (acceptor, greetings) = (nil, [:]) }

    private func greet(_ socket: FileDescriptor) {
        guard let remote = socket.remoteEndpoint,
            let link = try? Link(accepted: socket, from: remote, node: node)
        else { return }
        if greetings.count >= Self.maxGreetings {
            let bySource = Dictionary(grouping: greetings.values, by: \.link.remote.address).values
            let ranked = bySource.map { ($0.count, -($0.map(\.link.id).min() ?? 0)) }
            if let worst = ranked.max(by: <) { greetings[-worst.1] = nil }
        }
        greetings[link.id] = Greeting(accepted: link, node: node) { [unowned self, id = link.id] result in
            let peer = greetings.removeValue(forKey: id)?.peer
            switch result {
            case .success(let greeted): onGreeted?(greeted)
            case .failure(let failure):
                node.log(.debug, "a link from \(node.interfaces.text(remote)) failed: \(failure)")
                guard let peer, case .refused(.incompatibleVersion) = failure else { return }
                let label = "the peer \(peer.short) at \(remote.address)"
                node.health.raise(.incompatibleVersion(peer, label: label), lifetime: .seconds(120))
            }
        }
    }
}
