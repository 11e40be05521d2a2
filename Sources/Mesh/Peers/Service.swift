import Links
import Model
import Session

/// A part of the daemon that follows peers or takes channels. Adding it to the `ServiceList` is all that
/// plugs it in. Each event goes to every service, in the order in which they were added. An event that a
/// service causes while it handles another is delivered at once, and so reaches the later services first.
package protocol Service: AnyObject {
    var channelKinds: [Channel.Kind] { get }
    /// The peer has opened a channel of one of `channelKinds`.
    func accept(_ channel: Channel, from peer: Peer)
    func handle(_ event: PeerEvent, of peer: Peer)
    func handle(_ event: LifecycleEvent)
}

extension Service {
    package var channelKinds: [Channel.Kind] { [] }
    package func accept(_ channel: Channel, from peer: Peer) {}
    package func handle(_ event: PeerEvent, of peer: Peer) {}
    package func handle(_ event: LifecycleEvent) {}
}

package enum PeerEvent {
    /// Its session has taken a new link into use, and may itself be new. No frame of that link has been read.
    case linkActivated

    // Those of the next five that apply come together, in this order. They come at once if the session's
    // state has changed, and otherwise when the loop's current event has been handled.

    /// It is no longer connected. Its session may wait for a new link.
    case linkLost
    /// It has no session and no link. Its channels have failed, or are about to.
    case sessionEnded
    /// What `Policy` says of it may differ now.
    case trustChanged
    /// Anything about it may have changed. This is always among them.
    case changed
    /// The roster has dropped it. A later `Peer` with its ID is another object.
    case removed

    /// A link that we dialled awaits admission.
    case dialled(AuthenticatedLink)
    /// None of its addresses answers.
    case unanswered
    /// It has said that it is going, or no longer advertises.
    case left
    case invited(Invitation)
    case pairing(PairingStep)
    case probeAnswered
}

package enum LifecycleEvent {
    /// Also comes at the start, after a sleep, and after a change of identity.
    case settingsChanged
    /// `Policy` may say something else of these keys, or with nil of anybody. It also
    /// follows `settingsChanged`.
    case policyChanged(Set<PeerID>?)
    /// We have a new key, and no session.
    case identityChanged
    /// The daemon is about to say goodbye to its peers.
    case stopping
    /// It has said goodbye. The database is still open.
    case stopped
}

package final class ServiceList {
    private var services: [any Service] = []
    private var byChannelKind: [Channel.Kind: any Service] = [:]

    package init() {}

    @discardableResult
    package func add<Added: Service>(_ service: Added) -> Added {
        services.append(service)
        for kind in service.channelKinds { byChannelKind[kind] = service }
        return service
    }

    /// For one that must hear each event before the others act on it.
    package func addFirst<Added: Service>(_ service: Added) -> Added {
        add(service)
        services.insert(services.removeLast(), at: 0)
        return service
    }

    package func announce(_ event: LifecycleEvent) { for service in services { service.handle(event) } }

    func announce(_ event: PeerEvent, of peer: Peer) {
        for service in services { service.handle(event, of: peer) }
    }

    func offer(_ channel: Channel, from peer: Peer) {
        guard let service = byChannelKind[channel.kind] else { return channel.abort(.unsupported) }
        service.accept(channel, from: peer)
    }
}
