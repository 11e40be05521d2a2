import Model
import Session

/// Why a link was dialled; see `Hello`.
package struct Intent {
    package var isByUser = false
    package var isByAddress = false
    package var isOptional = false
    package var isPermanent = false
    package var invitation: Invitation?

    package init(
        isByUser: Bool = false, isByAddress: Bool = false, isOptional: Bool = false,
        isPermanent: Bool = false,
        invitation: Invitation? = nil
    ) {
        self.isByUser = isByUser
        self.isByAddress = isByAddress
        self.isOptional = isOptional
        self.isPermanent = isPermanent
        self.invitation = invitation
    }
}

/// A link whose key is proved and whose hello has been read.
package struct AuthenticatedLink {
    package let link: Link
    package let peer: PeerID
    package let hello: Hello
    /// The dialler's intent, whichever side that is.
    package let intent: Intent

    /// The peer, under the name that it gave on this link.
    package var label: PeerLabel { PeerLabel(id: peer, name: hello.profile.name) }

    /// Where the peer can be dialled, as far as this link shows. Nil if it does not listen.
    package var listeningAddress: LinkAddress? {
        guard !link.isOutgoing, let remote = link.remote.endpoint else { return link.remote }
        guard hello.profile.port != 0 else { return nil }
        return .ip(Endpoint(address: remote.address, port: hello.profile.port, scope: remote.scope))
    }

    /// The address that users are shown.
    package var address: LinkAddress { listeningAddress ?? link.remote }
}
