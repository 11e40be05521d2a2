internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// Something that has happened. Later releases may add cases, so a switch needs a default.
#if hasAttribute(nonexhaustive)
    @nonexhaustive
#endif
public enum PeerEvent: Hashable, Sendable {
    /// A message has arrived, or a file.
    case message(PeerMessage)
    /// A peer has appeared, or was there when the subscription began.
    case peerFound(Peer)
    /// Its name, nearness, trust, info, groups or addresses have changed.
    case peerChanged(Peer)
    /// It has connected or disconnected, or begun to connect.
    case peerStateChanged(Peer)
    /// It is no longer nearby or connected.
    case peerLost(Peer)
    /// A peer invites us.
    case invitation(PeerInvitation)
    /// It was accepted, declined or withdrawn.
    case invitationEnded(PeerInvitationEnd)
    /// A peer waits for us to call ``PeerClient/pair(with:timeout:confirm:)``.
    case pairing(peerID: String, peerName: String)
    /// A guest's file waits for an answer. Both sides get all four transfer events.
    case transferOffered(PeerTransfer)
    /// It has begun to move, or goes on in a new session.
    case transferStarted(PeerTransfer)
    /// At most four times a second.
    case transferProgress(PeerTransfer)
    /// It has ended. If it has an `error`, it failed.
    case transferFinished(PeerTransfer)
    /// It comes only to a subscription that names the type `value`.
    case value(PeerValueChange)
    /// Trouble has begun.
    case warning(PeerWarning)
    /// Events were missed.
    case gap(PeerGap)
    /// An event from a daemon that is newer than this library.
    case other(type: String, json: Data)

    init(_ event: DaemonEvent) throws(CallFailure) {
        self =
            switch (try event.content, event.type) {
            case (.message(let message), _): .message(PeerMessage(message))
            case (.peer(let peer), .peerFound): .peerFound(Peer(peer))
            case (.peer(let peer), .peerChanged): .peerChanged(Peer(peer))
            case (.peer(let peer), .peerState): .peerStateChanged(Peer(peer))
            case (.peer(let peer), .peerLost): .peerLost(Peer(peer))
            case (.invitation(let item), _): .invitation(PeerInvitation(item))
            case (.invitationEnded(let item), _): .invitationEnded(PeerInvitationEnd(item))
            case (.pairing(let peer), _): .pairing(peerID: peer.from.description, peerName: peer.name ?? "")
            case (.transfer(let transfer), .transferOffered): .transferOffered(PeerTransfer(transfer))
            case (.transfer(let transfer), .transferStarted): .transferStarted(PeerTransfer(transfer))
            case (.transfer(let transfer), .transferProgress): .transferProgress(PeerTransfer(transfer))
            case (.transfer(let transfer), .transferFinished): .transferFinished(PeerTransfer(transfer))
            case (.value(let value), _): .value(.set(PeerValue(value)))
            case (.valueGone(let value), _): .value(.gone(PeerValue(value)))
            case (.warning(let warning), _): .warning(PeerWarning(warning))
            case (.gap(let gap), _): .gap(PeerGap(gap))
            default: .other(type: event.header.type, json: Data(event.fields.json.text.utf8))
            }
    }
}
