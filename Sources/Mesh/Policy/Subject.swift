import Model

package enum Standing: Sendable {
    /// A user here has blocked it, or our fleet has removed it.
    case blocked
    /// Its key is proved, but nobody here has vouched for it.
    case guest
    /// A user or `Trust=` has trusted it, it holds one of our mesh keys, or it is a member of our fleet.
    case trusted
}

/// A peer, as far as `Policy` and subscribers' filters need to know it.
package struct Subject: Equatable {
    package let id: PeerID
    package let standing: Standing
    package let holdsMeshKey: Bool
    /// Set if it is a member of our fleet.
    package var member: Member?
    package var isRemoved = false
    package var grants = Grants.unlimited

    package init(id: PeerID, standing: Standing, holdsMeshKey: Bool = false) {
        self.id = id
        self.standing = standing
        self.holdsMeshKey = holdsMeshKey
    }

    var party: Party { .peer(id: id, isTrusted: standing == .trusted, roles: member?.roles) }
}

/// The peers that a responder or a stream's listener has asked to serve.
package struct Audience: Sendable {
    package static let anyone = Audience(allowsGuests: true, peers: nil)

    let allowsGuests: Bool
    /// With neither these nor `roles`, it is any. Naming a guest does not let it in.
    let peers: Set<PeerID>?
    let roles: [Label]

    package init(allowsGuests: Bool, peers: Set<PeerID>?, roles: [Label] = []) {
        self.allowsGuests = allowsGuests
        self.peers = peers
        self.roles = roles
    }

    func includes(_ subject: Subject) -> Bool {
        (peers == nil && roles.isEmpty) || peers?.contains(subject.id) == true
            || subject.member?.roles.contains(where: roles.contains) == true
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
