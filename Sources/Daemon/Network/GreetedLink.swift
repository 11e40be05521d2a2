import Model
import Session

/// Why a link was dialled; see `Hello`.
struct Intent {
    var isByUser = false
    var isByAddress = false
    var isOptional = false
    var isPermanent = false
    var invitation: Invitation?
}

/// A link whose key is proved and whose hello has been read.
struct GreetedLink {
    let link: Link
    let peer: PeerID
    let hello: Hello
    /// The dialler's, whichever side that is.
    let intent: Intent

    /// Where the peer can be dialled, as far as this link shows. Nil if it does not listen.
    var listeningAddress: LinkAddress? {
        guard !link.isOutgoing, let remote = link.remote.endpoint else { return link.remote }
        guard hello.profile.port != 0 else { return nil }
        return .ip(Endpoint(address: remote.address, port: hello.profile.port, scope: remote.scope))
    }

    /// As users are shown it.
    var address: LinkAddress { listeningAddress ?? link.remote }
}
