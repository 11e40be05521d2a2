import Links
import Model

/// Why a peer was not found, or was found and not reached.
package enum ReachFailure: Error {
    /// `hint` suggests a name that is spelt much like it, or is empty.
    case unknownName(String, hint: String = "")
    case unknownID(PeerID)
    case ownID(PeerID)
    case ambiguous(String, among: [PeerID])
    case keyChanged(String, now: PeerID, before: PeerID)
    /// The time ran out while the name fitted nobody.
    indirect case timedOutFinding(ReachFailure)

    case refused(Refusal, PeerLabel)
    /// Every address has failed.
    case unreachable(PeerLabel, Obstacle)
    case timedOut(PeerLabel, Obstacle, wasInviting: Bool)
    /// Only trusted peers were asked for.
    case guest(PeerLabel)

    /// A call for `all`, or for the `group`, has no recipient.
    case nobody(group: Label?, isTrustedOnly: Bool)
    case nobodyHasRole(Label, isInFleet: Bool)
    /// It has recipients, but none is connected.
    case allAbsent
    /// One of those, where these peers would have counted had they kept the mesh key.
    indirect case leavingOut([PeerLabel], ReachFailure)
}

/// Why there is no link to a peer.
package enum Obstacle: Sendable {
    case awaitingAnswer
    case refused(PeerError.Name)
    case dialFailed(address: String, LinkFailure)
    case noAddress
    case notConnected
}
