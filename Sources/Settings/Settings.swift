import ControlProtocol
import Linux
import Model

/// How a daemon is set up. Every value is valid, and has a default.
package struct Settings: Equatable, Sendable {
    package enum AutoConnect: String, CaseIterable, Sendable { case yes, trusted, no }

    package var name: DisplayName
    package var service = ServiceType.standard
    package var info = DiscoveryInfo()
    /// Nil for the usual port or, if that is taken, any free one.
    package var port: UInt16?
    package var advertises = true
    package var browses = true
    package var autoConnect = AutoConnect.yes
    package var linkTimeout = Duration.seconds(6)
    package var grace = Duration.seconds(60)
    package var inboxBytes = 256 << 20
    package var logLevel = LogLevel.info
    /// Nil where a user's environment does not say.
    package var stateDirectory: String?
    package var socket: String?

    /// The defaults: the system's paths for root, and a user's own for anyone else.
    package init() throws(PeerError) {
        let hostName = String(decoding: Process.hostName.utf8.prefix(Limits.nameBytes), as: UTF8.self)
        if let name = try? DisplayName(hostName) { self.name = name } else { name = try DisplayName("peerd") }
        guard Process.user != 0 else {
            (stateDirectory, socket) = ("/var/lib/peerd", SocketPath.system)
            return
        }
        let stateHome =
            Process.environment("XDG_STATE_HOME") ?? Process.environment("HOME").map { $0 + "/.local/state" }
        stateDirectory = stateHome.map { $0 + "/peerd" }
        socket = Process.environment("XDG_RUNTIME_DIR").map(SocketPath.user)
    }
}
