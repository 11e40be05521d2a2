internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials

/// Something that has happened. Later releases may add cases, so a switch needs a default.
@nonexhaustive public enum PeerEvent: Hashable, Sendable {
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
    /// Trouble has begun.
    case warning(PeerWarning)
    /// Events were missed.
    case gap(PeerGap)
    /// An event from a daemon that is newer than this library.
    case other(type: String, json: Data)

    init(_ fields: JSONObject) throws(CallFailure) {
        let type: String = try fields.member("type")
        self =
            switch EventType(rawValue: type) {
            case .message: .message(try PeerMessage(fields))
            case .peerFound: .peerFound(try .one(in: fields))
            case .peerChanged: .peerChanged(try .one(in: fields))
            case .peerState: .peerStateChanged(try .one(in: fields))
            case .peerLost: .peerLost(try .one(in: fields))
            case .invitation: .invitation(try PeerInvitation(fields))
            case .invitationEnded: .invitationEnded(try PeerInvitationEnd(fields))
            case .pairing:
                .pairing(
                    peerID: try fields.member("from"), peerName: try fields.memberIfPresent("name") ?? "")
            case .transferOffered: .transferOffered(try PeerTransfer(fields))
            case .transferStarted: .transferStarted(try PeerTransfer(fields))
            case .transferProgress: .transferProgress(try PeerTransfer(fields))
            case .transferFinished: .transferFinished(try PeerTransfer(fields))
            case .warning: .warning(try PeerWarning(fields))
            case .gap: .gap(try PeerGap(fields))
            default: .other(type: type, json: Data(fields.json.text.utf8))
            }
    }
}
