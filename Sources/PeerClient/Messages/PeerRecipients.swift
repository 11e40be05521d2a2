internal import ControlProtocol
internal import Model

/// Who is to get a message, a request or a file. A string literal is one peer.
public struct PeerRecipients: Hashable, Sendable, ExpressibleByStringLiteral, ExpressibleByStringInterpolation
{
    private var names: [String]?
    private var group: String?
    private var isTrustedOnly = false

    /// The connected peers; when queueing, also the trusted ones that are away.
    public static let all = PeerRecipients(names: nil, group: nil)

    /// One peer, by name or ID.
    public static func peer(_ peer: String) -> PeerRecipients { peers([peer]) }

    /// Up to 4,096 peers, by name or ID.
    public static func peers(_ peers: [String]) -> PeerRecipients { PeerRecipients(names: peers, group: nil) }

    /// A group's connected members, and its trusted members that are away.
    public static func group(_ name: String) -> PeerRecipients { PeerRecipients(names: nil, group: name) }

    public init(stringLiteral peer: String) { self = .peer(peer) }

    private init(names: [String]?, group: String?) { (self.names, self.group) = (names, group) }

    /// The same, less the guests. Any peer may join any group.
    public var trustedOnly: PeerRecipients {
        var recipients = self
        recipients.isTrustedOnly = true
        return recipients
    }

    var params: JSONObject {
        get throws(PeerError) {
            guard names?.count ?? 0 <= Limits.namedRecipients else {
                throw PeerError(
                    code: .invalidParams, message: "name at most \(Limits.namedRecipients) recipients")
            }
            return [
                "to": names?.count == 1 ? names?.first : names, "group": group,
                "all": names == nil && group == nil ? true : nil, "trusted": isTrustedOnly ? true : nil,
            ]
        }
    }
}
