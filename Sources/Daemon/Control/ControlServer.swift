import ControlProtocol
import Linux
import Model

/// Accepts control connections.
final class ControlServer {
    /// Past this, the oldest connection that has never sent a request gives way.
    private static let maxConnections = 512
    /// It also does once this many are silent, so that they cannot take all the descriptors.
    private static var maxSilent: Int { Process.descriptorLimit / 2 }

    private let node: Node
    private let router: Router
    private var acceptors: [Acceptor] = []
    private var connections: [Int: ControlConnection] = [:]
    private var accepted = 0

    init(sockets: [FileDescriptor], router: Router, node: Node) throws(SystemError) {
        (self.node, self.router) = (node, router)
        for socket in sockets {
            acceptors.append(try Acceptor(socket, node: node) { [unowned self] in serve($0) })
        }
    }

    /// Takes no more connections or requests. Replies still go out.
    func stop() {
        acceptors = []
        for connection in connections.values { connection.stopReading() }
    }

    private func serve(_ socket: FileDescriptor) {
        let maxSilent = Self.maxSilent
        let isCrowded =
            connections.count >= maxSilent && connections.values.count { !$0.hasSpoken } >= maxSilent
        if connections.count >= Self.maxConnections || isCrowded {
            guard let silent = connections.filter({ !$0.value.hasSpoken }).min(by: { $0.key < $1.key }) else {
                let cause = "the daemon has \(Self.maxConnections) control connections, its limit"
                return refuse(socket, with: PeerError(.busy, cause))
            }
            silent.value.close()
        }
        accepted += 1
        let connection: ControlConnection
        do { connection = try ControlConnection(socket, router: router, node: node) } catch {
            return refuse(socket, with: PeerError("system_error", "the daemon \(error)"))
        }
        connection.whenClosed { [unowned self, key = accepted] in connections[key] = nil }
        connections[accepted] = connection
    }

    /// A new socket has room for the line, so this fails only if the client has gone.
    private func refuse(_ socket: FileDescriptor, with error: PeerError) {
        _ = try? socket.send(DaemonLine.reply(id: .null, .failure(CallFailure(error))).json.line[...])
    }
}
