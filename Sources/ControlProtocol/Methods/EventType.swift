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
    case value
    case valueGone = "value.gone"
    case shareChanged = "share.changed"
    case shareMirrored = "share.mirrored"
    case shareProgress = "share.progress"
    case warning
    case gap

    /// The record that an event of this type carries beside its `type`, and what it means.
    var declaration: (payload: any Record.Type, summary: String) {
        switch self {
        case .message: (ReceivedMessage.self, "A message has arrived; only a stored one has a seq")
        case .peerFound: (PeerReply.self, "A peer has appeared")
        case .peerChanged: (PeerReply.self, "What is known of a peer has changed")
        case .peerLost: (PeerReply.self, "A peer has gone")
        case .peerState: (PeerReply.self, "The state of a peer's session has changed")
        case .invitation: (Pending.self, "A peer invites us; if pending, it waits for an answer")
        case .invitationEnded: (Pending.self, "An invitation waits no more")
        case .pairing: (PairingRequest.self, "A peer has started pairing, and waits for us")
        case .request: (IncomingRequest.self, "A request for this connection to answer")
        case .requestCancelled: (Identified.self, "The asker has given up")
        case .answer: (StreamedAnswer.self, "One recipient's result of a streamed request")
        case .transferOffered: (TransferSummary.self, "A guest's file waits for an answer")
        case .transferStarted: (TransferSummary.self, "A file has begun to move, or goes on after a break")
        case .transferProgress: (TransferSummary.self, "More of a file has moved")
        case .transferFinished: (TransferSummary.self, "A transfer has ended; with error, it failed")
        case .streamIncoming: (IncomingStream.self, "A stream for this connection to accept")
        case .streamBroken:
            (
                BrokenStream.self,
                "A stream of this connection has broken; if drained, its socket holds all that was sent"
            )
        case .value: (ValueSummary.self, "A value has been set, or was there when the subscription began")
        case .valueGone: (ValueSummary.self, "A value has been unset, or is no longer held")
        case .shareChanged: (ShareNameParameters.self, "A share has been published or withdrawn")
        case .shareMirrored: (ShareNameParameters.self, "A machine's mirror of a share has another version")
        case .shareProgress: (ShareProgress.self, "This connection's publishing or mirroring has got further")
        case .warning: (Warning.self, "Something has gone wrong, and lasts")
        case .gap:
            (Gap.self, "Events were missed; with first_seq, they were stored messages that the inbox dropped")
        }
    }

    package var isOfValues: Bool { self == .value || self == .valueGone }

    /// The shape of the event's `params`.
    var shape: Shape {
        let type = Field(name: "type", isRequired: true, shape: .choice([rawValue]))
        let members = declaration.payload.declaredFields.filter { $0.name != type.name }
        return .named("event." + rawValue, .object([type] + members))
    }

    /// The types that a name, or a prefix such as `peer.*`, stands for. Values must be asked for, so `*`
    /// leaves them out. Whoever asks for them also hears when they go.
    package static func matching(_ pattern: String) throws(PeerError) -> [EventType] {
        if pattern == "*" { return allCases.filter { !$0.isOfValues } }
        if pattern == "value" || pattern == "value.*" { return allCases.filter(\.isOfValues) }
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

    /// The `params` of an event of this type.
    package func event(_ payload: some Record) -> JSONObject {
        assert(declaration.payload == type(of: payload), "\(self) carries another record")
        return self == .message ? payload.fields : (["type": self] as JSONObject).appending(payload.fields)
    }
}
