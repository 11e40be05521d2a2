internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials

/// Something that has happened. Whatever later daemons add comes as ``other(type:json:)``.
public enum PeerEvent: Hashable, Sendable {
    case message(PeerMessage)
    /// A peer has appeared, or was there when the subscription began.
    case peerFound(Peer)
    /// Its name, nearness, trust, info, groups or addresses have changed.
    case peerChanged(Peer)
    /// It has connected or disconnected, or begun to connect.
    case peerStateChanged(Peer)
    case peerLost(Peer)
    case invitation(PeerInvitation)
    /// The invitation with this ID was accepted, declined or withdrawn.
    case invitationEnded(id: String)
    /// A guest's file waits for an answer. Both sides get all four transfer events.
    case transferOffered(PeerTransfer)
    /// It has begun to move, or goes on in a new session.
    case transferStarted(PeerTransfer)
    /// At most four times a second.
    case transferProgress(PeerTransfer)
    /// It has ended. If it has an `error`, it failed.
    case transferFinished(PeerTransfer)
    case warning(PeerWarning)
    /// This many events were missed: we read too slowly, or the inbox dropped messages first.
    case gap(missed: Int)
    /// Any other event of the control protocol, such as `pairing`.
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
            case .invitationEnded: .invitationEnded(id: try fields.member("id"))
            case .transferOffered: .transferOffered(try PeerTransfer(fields))
            case .transferStarted: .transferStarted(try PeerTransfer(fields))
            case .transferProgress: .transferProgress(try PeerTransfer(fields))
            case .transferFinished: .transferFinished(try PeerTransfer(fields))
            case .warning: .warning(try PeerWarning(fields))
            case .gap: .gap(missed: try fields.member("missed"))
            default: .other(type: type, json: Data(fields.json.text.utf8))
            }
    }
}
