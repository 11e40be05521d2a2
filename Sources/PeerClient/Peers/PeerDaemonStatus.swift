internal import ControlProtocol
internal import Model

/// The daemon on this machine.
public struct PeerDaemonStatus: Hashable, Sendable {
    /// This machine's peer ID.
    public let id: String
    /// This machine's display name.
    public let name: String
    /// Which mesh it is in.
    public let service: String
    /// The daemon's release.
    public let version: String
    /// Whether it tells the network that it is here.
    public let isAdvertising: Bool
    /// Whether it looks for peers.
    public let isBrowsing: Bool
    /// The groups that this machine is in.
    public let groups: [String]
    /// The `seq` of the newest stored message, or 0.
    public let lastSeq: Int
    /// The trouble that lasts at present.
    public let warnings: [PeerWarning]
    /// The peers that only a lack of trust keeps out, latest first.
    public let turnedAway: [PeerTurnedAway]

    init(_ status: DaemonStatus) {
        id = status.id.description
        name = status.name
        service = status.service
        version = status.version
        isAdvertising = status.switches.isAdvertising
        isBrowsing = status.switches.isBrowsing
        groups = status.groups
        lastSeq = status.inbox.lastSeq
        warnings = status.warnings.map(PeerWarning.init)
        turnedAway = status.turnedAway.map(PeerTurnedAway.init)
    }
}

/// Trouble that lasts, such as having no network interface.
public struct PeerWarning: Hashable, Sendable {
    /// A stable name, such as `no_interface`.
    public let name: String
    /// The cause and the fix, for people.
    public let message: String

    init(_ warning: Warning) {
        name = warning.name
        message = warning.message
    }
}
