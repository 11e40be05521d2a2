internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// A member of this machine's fleet, or a key that the fleet has removed.
public struct PeerMember: Identifiable, Hashable, Sendable {
    /// Its peer ID.
    public let id: String
    /// Signed by the fleet. No other member has it.
    public let name: String
    /// Signed by the fleet.
    public let roles: [String]
    /// Whether it has a link to this machine, or is this machine.
    public let isConnected: Bool
    /// When this machine last had a link to it, if ever.
    public let lastSeen: Date?
    /// Whether the fleet has put it out, which is for good.
    public let isRemoved: Bool

    init(_ member: MemberSummary) {
        id = member.id.description
        name = member.name
        roles = member.roles
        isConnected = member.state == .connected
        lastSeen = member.lastSeen.map(Date.init)
        isRemoved = member.isRemoved
    }
}
