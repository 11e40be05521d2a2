import Model

package enum EventType: String, Sendable, JSONChoice {
    case message
    case peerFound = "peer.found"
    case peerChanged = "peer.changed"
    case peerLost = "peer.lost"
    case peerState = "peer.state"
    case invitation
    case invitationEnded = "invitation.ended"
    case pairing
    case request
    case requestCancelled = "request.cancelled"
    case answer
    case transferOffered = "transfer.offered"
    case transferStarted = "transfer.started"
    case transferProgress = "transfer.progress"
    case transferFinished = "transfer.finished"
    case streamIncoming = "stream.incoming"
    case streamBroken = "stream.broken"
    case warning
    case gap

    /// The types that a name, or a prefix such as `peer.*`, stands for.
    package static func matching(_ pattern: String) throws(PeerError) -> [EventType] {
        let types = allCases.filter {
            pattern.hasSuffix("*") ? $0.rawValue.hasPrefix(pattern.dropLast()) : $0.rawValue == pattern
        }
        guard !types.isEmpty else {
            throw .invalid(
                "there is no event type \(pattern.quoted)"
                    + Spelling.hint(for: pattern, in: allCases.map(\.rawValue)))
        }
        return types
    }

    package func event(_ fields: JSONObject) -> JSONObject {
        (["type": self] as JSONObject).appending(fields)
    }
}
