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

    /// Where the peer can be dialled, as far as this link shows.
    var listeningAddress: LinkAddress {
        guard !link.isOutgoing, let remote = link.remote.endpoint else { return link.remote }
        return .ip(Endpoint(address: remote.address, port: hello.profile.port, scope: remote.scope))
    }
}
