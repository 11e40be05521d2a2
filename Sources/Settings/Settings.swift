import Linux
import Model

/// How a daemon is set up. Every value is valid, and has a default.
package struct Settings: Equatable, Sendable {
    package enum AutoConnect: String, CaseIterable, Sendable { case yes, trusted, no }
    package enum Admit: String, CaseIterable, Sendable { case anyone, ask, trusted }

    package struct File: Equatable, Sendable {
        package let path: String
        package let contents: [UInt8]
    }

    package static let standardCongestionControl = "bbr"

    package var name: DisplayName
    package var service = ServiceType.standard
    package var info = DiscoveryInfo()
    package var match: [DiscoveryInfo.Pair] = []
    /// Nil for the usual port or, if that is taken, any free one.
    package var port: UInt16?
    package var advertises = true
    package var browses = true
    package var autoConnect = AutoConnect.yes
    package var maxSessions = 128
    package var relays = false
    package var linkTimeout = Duration.seconds(6)
    package var grace = Duration.seconds(60)
    package var inboxBytes = 256 << 20
    package var outboxBytes = 1 << 30
    package var memoryBytes = 256 << 20
    /// The TCP congestion control to ask for. Nil leaves the system's choice alone.
    package var congestionControl: String? = Settings.standardCongestionControl
    package var groups: [Label] = []
    package var logLevel = LogLevel.info
    package var interfaces = InterfaceFilter()
    /// Nil for none.
    package var bluetooth: BluetoothChoice?
    package var peers: [PeerAddress] = []
    package var meshKeys: [MeshKey] = []
    package var trustedIDs: Set<PeerID> = []
    package var rules: [Rule] = []
    package var joinTokenFile: String?
    /// Nil if that file is missing.
    package var joinToken: JoinToken?
    package var certificateFile: File?
    /// Nil where a user's environment does not say.
    package var stateDirectory = Scope.current.stateDirectory
    package var socket = Scope.current.socket
    /// Nil for `received` in the state directory.
    package var receiveDirectory: String?
    package var chosenAdmit: Admit?

    /// As it is outside a fleet.
    package var admit: Admit {
        chosenAdmit ?? (meshKeys.isEmpty && joinTokenFile == nil ? .anyone : .trusted)
    }

    /// Whether a dial that failed, or was refused, under `old` could succeed under these.
    package func couldHelpDialling(after old: Settings) -> Bool {
        meshKeys != old.meshKeys || (admit != old.admit && admit != .trusted) || interfaces != old.interfaces
            || (bluetooth != old.bluetooth && bluetooth != nil) || maxSessions > old.maxSessions
            || linkTimeout > old.linkTimeout || !trustedIDs.isSubset(of: old.trustedIDs)
    }

    /// Puts back the settings that cannot change while the daemon runs, and names those that differed.
    package mutating func keepWhatNeedsRestart(from running: Settings) -> [String] {
        var names: [String] = []
        func keep<Value: Equatable>(_ name: String, _ path: WritableKeyPath<Settings, Value>) {
            if self[keyPath: path] != running[keyPath: path] { names.append(name) }
            self[keyPath: path] = running[keyPath: path]
        }
        keep("Service", \.service)
        keep("Port", \.port)
        keep("StateDirectory", \.stateDirectory)
        keep("ReceiveDirectory", \.receiveDirectory)
        keep("Socket", \.socket)
        return names
    }

    package static var standard: Settings { Settings(name: DisplayName(salvaging: Process.hostName)) }
}
