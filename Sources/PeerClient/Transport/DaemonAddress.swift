internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model

/// Where the daemon listens, and how long it may be silent.
struct DaemonAddress: Sendable {
    let path: String
    let patience: Duration

    /// Never waits: the backlog is full only if the daemon has long stopped accepting.
    func connect() throws(CallFailure) -> Connection { try Connection(path: path, deadline: .zero) }

    /// Asks on a new connection, since the daemon stops reading one that has too much in hand.
    func isFrozen() async -> Bool {
        do {
            var probe = try connect()
            probe.enqueue(Request(id: 0, method: "daemon.id", params: [:]).json.line)
            try probe.write()
            let wasHeard = try? await Poller.wait(for: probe.interests, until: SystemClock.now + patience)
            return wasHeard == false
        } catch {
            return error.error.name == .timeout
        }
    }
}
