internal import ControlProtocol
internal import Model

/// Where something can be sent: a peer's name or ID, a ``Peer``, a ``PeerSender``, an array of names or
/// IDs, `.group("robots")`, `.role("kiosk")` or `.all`.
public protocol PeerDestination {
    /// Whom it stands for.
    var recipients: PeerRecipients { get }
}

/// Who is to get a message, a request or a file.
public struct PeerRecipients: Hashable, Sendable, PeerDestination {
    fileprivate var names: [String]?
    fileprivate var group: String?
    fileprivate var role: String?
    fileprivate var isTrustedOnly = false

    public var recipients: PeerRecipients { self }

    /// The same, less the guests. Any peer may join any group.
    public var trustedOnly: PeerRecipients {
        var recipients = self
        recipients.isTrustedOnly = true
        return recipients
    }

    var nameBytes: Int { names?.reduce(0) { $0 + $1.utf8.count } ?? 0 }

    var parameters: RecipientParameters {
        get throws(PeerError) {
            guard names?.count ?? 0 <= Limits.namedRecipients else {
                throw PeerError(
                    code: .invalidParams, message: "name at most \(Limits.namedRecipients) recipients")
            }
            return RecipientParameters {
                $0.to = names
                $0.group = group.map(Label.init(unchecked:))
                $0.role = role.map(Label.init(unchecked:))
                $0.isAll = names == nil && group == nil && role == nil
                $0.isTrustedOnly = isTrustedOnly
            }
        }
    }
}

extension PeerDestination where Self == PeerRecipients {
    /// The connected peers; when queueing, also the trusted ones that are away.
    public static var all: PeerRecipients { PeerRecipients() }

    /// A group's connected members, and its trusted members that are away.
    public static func group(_ name: String) -> PeerRecipients { PeerRecipients(group: name) }

    /// The other members of the fleet that have this role, also those that are away.
    public static func role(_ name: String) -> PeerRecipients { PeerRecipients(role: name) }

    /// Up to 4,096 peers, by name or ID.
    public static func peers(_ peers: [String]) -> PeerRecipients { PeerRecipients(names: peers) }
}

extension String: PeerDestination {
    public var recipients: PeerRecipients { .peers([self]) }
}

extension [String]: PeerDestination {
    public var recipients: PeerRecipients { .peers(self) }
}

extension Peer: PeerDestination {
    public var recipients: PeerRecipients { .peers([id]) }
}

extension PeerSender: PeerDestination {
    public var recipients: PeerRecipients { .peers([id]) }
}
