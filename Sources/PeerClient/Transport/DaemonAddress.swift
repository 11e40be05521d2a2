internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model

/// Where the daemon listens, and how long it may be silent.
struct DaemonAddress: Sendable {
    let givenPath: String?
    let patience: Duration

    /// Chosen anew each time, since a user's daemon may start after the program.
    var path: String { SocketPath.choose(given: givenPath) }

    /// Never waits: the backlog is full only if the daemon has long stopped accepting.
    func connect() throws(CallFailure) -> Connection {
        do { try Poller.start() } catch { throw CallFailure(error) }
        return try Connection(path: path, deadline: .zero)
    }

    /// Asks on a new connection, since the daemon stops reading one that has too much in hand.
    func isFrozen() async -> Bool {
        do {
            var probe = try connect()
            probe.enqueue(Request(id: 0, method: "daemon.id", params: [:]).json.line)
            try probe.write()
            let wasHeard = try? await Poller.wait(for: probe.interest, until: SystemClock.now + patience)
            return wasHeard == false
        } catch {
            return error.error.name == .timeout
        }
    }
}
