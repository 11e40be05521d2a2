import Model
import Session

/// Where every peer reports. `Roster` sets the first two, for its observers, and `Services` the others.
final class PeerHandlers {
    var onChange: ((Peer) -> Void)?
    /// Its session has taken a new link into use.
    var onLink: ((Peer) -> Void)?

    /// A link that we dialled awaits admission.
    var onDialled: ((GreetedLink) -> Void)?
    var onChannel: ((Channel, Peer) -> Void)?
    var onInvitation: ((Invitation, Peer) -> Void)?
    var onPairingStep: ((PairingStep, Peer) -> Void)?
    var onProbeAnswer: ((Peer) -> Void)?
    /// It may have gone: its link is lost, or none of its addresses answers.
    var onDoubt: ((PeerID) -> Void)?
    /// It has said that it is going, or no longer advertises.
    var onGone: ((PeerID) -> Void)?
}
