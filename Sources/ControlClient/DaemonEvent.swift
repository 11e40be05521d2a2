import ControlProtocol

/// An event. Its `fields` are as they came, with any that a later daemon has added.
package struct DaemonEvent: Sendable {
    package enum Content {
        case message(ReceivedMessage)
        case peer(PeerSummary)
        case invitation(Pending)
        case invitationEnded(Pending)
        case pairing(PairingRequest)
        case request(IncomingRequest)
        case requestCancelled(id: String)
        case answer(RequestOutcome)
        case transfer(TransferSummary)
        case streamIncoming(IncomingStream)
        case streamBroken(BrokenStream)
        case value(ValueSummary)
        case valueGone(ValueSummary)
        case warning(Warning)
        case gap(Gap)
        case unknown
    }

    package let fields: JSONObject
    package let header: EventHeader
    /// Nil for a type that a later daemon has added.
    package let type: EventType?

    package init(_ fields: JSONObject) throws(CallFailure) {
        self.fields = fields
        header = try fields.decoded()
        type = EventType(rawValue: header.type)
    }

    /// Decodes the fields each time that it is read.
    package var content: Content {
        get throws(CallFailure) {
            switch type {
            case .message: .message(try fields.decoded())
            case .peerFound, .peerChanged, .peerLost, .peerState:
                .peer(try fields.decoded(as: PeerReply.self).peer)
            case .invitation: .invitation(try fields.decoded())
            case .invitationEnded: .invitationEnded(try fields.decoded())
            case .pairing: .pairing(try fields.decoded())
            case .request: .request(try fields.decoded())
            case .requestCancelled: .requestCancelled(id: try fields.decoded(as: Identified.self).id)
            case .answer: .answer(try fields.decoded(as: StreamedAnswer.self).outcome)
            case .transferOffered, .transferStarted, .transferProgress, .transferFinished:
                .transfer(try fields.decoded())
            case .streamIncoming: .streamIncoming(try fields.decoded())
            case .streamBroken: .streamBroken(try fields.decoded())
            case .value: .value(try fields.decoded())
            case .valueGone: .valueGone(try fields.decoded())
            case .warning: .warning(try fields.decoded())
            case .gap: .gap(try fields.decoded())
            case .shareChanged, .shareMirrored, .shareProgress, nil: .unknown
            }
        }
    }
}
