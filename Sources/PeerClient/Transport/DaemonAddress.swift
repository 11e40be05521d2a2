internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model
internal import Synchronization

/// Where the daemon listens, and how long it may be silent.
final class DaemonAddress: Sendable {
    let patience: Duration
    /// Unless it was given, it is open until a daemon has answered, since a user's may start after the
    /// program. From then on it stays, or a restart of that one would hand our calls to the system's.
    private let settledPath: Mutex<String?>

    init(path: String?, patience: Duration) {
        settledPath = Mutex(path)
        self.patience = patience
    }

    var path: String { SocketPath.choose(given: settledPath.withLock { $0 }) }

    /// Never waits: the backlog is full only if the daemon has long stopped accepting.
    func connect() throws(CallFailure) -> Connection {
        do { try Poller.start() } catch { throw CallFailure(error) }
        let path = path
        let connection = try Connection(path: path, deadline: .zero)
        settledPath.withLock { $0 = $0 ?? path }
        return connection
    }

    /// Asks on a new connection, since the daemon stops reading one that has too much in hand.
    func isFrozen() async -> Bool {
        do {
            var probe = try connect()
            probe.enqueue(Call.roundTrip.line(id: 0))
            try probe.write()
            let wasHeard = try? await Poller.wait(for: probe.interest, until: SystemClock.now + patience)
            return wasHeard == false
        } catch {
            return error.error.name == .timeout
        }
    }
}
