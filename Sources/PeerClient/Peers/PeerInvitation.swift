internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// A peer's request for a session.
public struct PeerInvitation: Identifiable, Hashable, Sendable {
    /// For ``PeerClient/accept(_:)`` and ``PeerClient/decline(_:)``.
    public let id: String
    /// The inviter's peer ID.
    public let senderID: String
    /// The name that the inviter chose.
    public let senderName: String
    /// What the inviter sent along.
    public let context: Data
    /// The inviter's certificate chain, if it has one, as the control protocol gives it.
    public let certificates: [String]
    /// Whether it waits for an answer, as it does with `Admit=ask`.
    public let isPending: Bool

    init(_ item: Pending) {
        id = item.id
        senderID = item.from.description
        senderName = item.name
        context = Data(item.invitation?.context ?? [])
        certificates = item.invitation?.certificates ?? []
        isPending = item.invitation?.isPending == true
    }
}

/// An invitation that waits no more.
public struct PeerInvitationEnd: Identifiable, Hashable, Sendable {
    /// The invitation's.
    public let id: String
    /// The inviter's peer ID.
    public let senderID: String
    /// `accepted`, `declined` or `withdrawn`.
    public let outcome: String

    init(_ item: Pending) {
        id = item.id
        senderID = item.from.description
        outcome = item.outcome?.rawValue ?? ""
    }
}
