import Links
import Model
import Settings

/// Why one side would not have a link, and which side that was.
package enum Refusal: Sendable {
    /// The peer closed the link, and gave this reason.
    case theirs(PeerError.Name)
    /// We closed it, and gave this reason.
    case ours(PeerError.Name, admit: Settings.Admit)
    /// We closed it, since we are in a fleet and it is a stranger.
    case notMember
    case blocked
    /// Our fleet has removed it.
    case removed
    /// The link has gone to an enrolment.
    case enrolling
    case tooManyGuests(limit: Int)
    /// Our identity was reset during the handshake.
    case identityWasReset
    /// The other side is this daemon, or a copy of it.
    case ownKey
}

/// Why an address that a user gave leads to no session.
package enum AddressProblem: Sendable {
    case link(LinkFailure)
    case unresolved(any Error)
    /// No interface that is up, and that `Interface=` allows if `isFiltered`, leads there.
    case noInterface(isFiltered: Bool)
    case refused(Refusal, PeerLabel?)
}
