import Model
import Session

/// While one is kept, the peer is dialled whatever `AutoConnect` says.
final class Demand {
    enum Purpose {
        /// Something waits in the outbox. No user is there, so it raises no invitation.
        case queue
        /// A user wants to send to the peer.
        case use
        /// A user wants to meet the peer, stranger or not.
        case invite
        /// Like `invite`, but it waits out refusals, and lets the peer in only while it lasts.
        case pair
    }

    let peer: Peer

    /// `onRefusal` is called if the peer will not have us, or we will not have it.
    init(
        _ peer: Peer, for purpose: Purpose, invitation: Invitation? = nil,
        onRefusal: @escaping (PeerError) -> Void = { _ in }
    ) {
        self.peer = peer
        peer.outreach.add(
            ObjectIdentifier(self), .init(purpose: purpose, invitation: invitation, onRefusal: onRefusal))
    }

    deinit { peer.outreach.remove(ObjectIdentifier(self)) }
}
