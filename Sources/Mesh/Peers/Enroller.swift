import Links
import Model
import Session

/// The part that a fleet has in letting peers in.
package protocol Enroller: AnyObject {
    /// Takes in the record that a peer shows, so that `Policy` knows of it when this returns.
    func examine(_ claims: FleetClaims, of peer: PeerID)
    /// Takes the link for an enrolment, if both sides have said that it is for one.
    func takes(_ link: AuthenticatedLink) -> Bool
}
