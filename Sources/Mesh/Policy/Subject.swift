import Model

package enum Standing: Sendable {
    case blocked
    /// Its key is proved, but nobody here has vouched for it.
    case guest
    /// A user has trusted it, or it holds one of our mesh keys.
    case trusted
}

/// A peer, as far as `Policy` and subscribers' filters need to know it.
package struct Subject {
    package let id: PeerID
    package let standing: Standing
    let holdsMeshKey: Bool

    package init(id: PeerID, standing: Standing, holdsMeshKey: Bool = false) {
        self.id = id
        self.standing = standing
        self.holdsMeshKey = holdsMeshKey
    }
}

/// The peers that a responder or a stream's listener has asked to serve.
package struct Audience {
    let allowsGuests: Bool
    /// Nil is any. Naming a guest does not let it in.
    let peers: Set<PeerID>?

    package init(allowsGuests: Bool, peers: Set<PeerID>?) {
        self.allowsGuests = allowsGuests
        self.peers = peers
    }
}

/// What users here are doing, or have done, that bears on letting a guest in.
struct UserInterest {
    /// A user has let this very run of the peer in.
    var wasAdmitted = false
    var isInviting = false
    var isSending = false
    var isPairing = false
}
