import ControlProtocol
import Linux
import Model
import Runtime

/// Accepts control connections, and keeps them until they close.
final class ConnectionList {
    /// Past this, the oldest connection that has never sent a request gives way.
    private static let maxConnections = 512
    /// It also does once this many are silent, so that they cannot take all the descriptors.
    private static var maxSilent: Int { Process.descriptorLimit / 2 }

    private let runtime: Runtime
    private let router: Router
    private let memory: ClientMemory
    private let users: LocalUsers
    private var stalledClients: StalledClients?
    private var acceptors: [Acceptor] = []
    private var connections: [Int: ControlConnection] = [:]
    private var accepted = 0

    init(router: Router, memory: ClientMemory, users: LocalUsers, runtime: Runtime) {
        self.users = users
        self.router = router
        self.memory = memory
        self.runtime = runtime
        stalledClients = StalledClients(runtime: runtime) { [weak self] in
            self?.connections.sorted { $0.key < $1.key }.map(\.value) ?? []
        }
    }

    func listen(on socket: FileDescriptor) throws(SystemError) {
        acceptors.append(try Acceptor(socket, runtime: runtime) { [weak self] in self?.serve($0) })
    }

    func stop() {
        acceptors = []
        for connection in connections.values { connection.stopReading() }
    }

    func serve(_ socket: FileDescriptor) {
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
        do {
            connection = try ControlConnection(
                socket, of: users.user(of: socket), router: router, memory: memory, loop: runtime.loop)
        } catch {
            return refuse(socket, with: PeerError("system_error", "the daemon \(error)"))
        }
        connection.number = accepted
        connection.whenClosed { [weak self, key = accepted] in self?.connections[key] = nil }
        connections[accepted] = connection
    }

    /// A new socket has room for the line, so this fails only if the client has gone.
    private func refuse(_ socket: FileDescriptor, with error: PeerError) {
        _ = try? socket.send(DaemonLine.reply(id: .null, .failure(CallFailure(error))).json.line[...])
    }
}
