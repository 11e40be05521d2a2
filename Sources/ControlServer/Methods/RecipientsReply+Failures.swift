import ControlProtocol
import Mesh
import Model

extension RecipientsReply {
    /// `leftOut` are the peers that a call for many passed over. That may have been meant, so it fails
    /// no call, but it may not, so the reply names them. One that is among the `addressed` came back
    /// while the call waited.
    init(id: String, results: [Outcome], addressed: [PeerID?], leftOut: [LeftOut]) {
        self.init()
        self.id = id
        self.results = results
        self.leftOut = leftOut.filter { !addressed.contains($0.peer.id) }.map { one in
            SendOutcome {
                $0.peer = one.peer.id
                $0.name = one.peer.name?.text ?? ""
                $0.error =
                    switch one.cause {
                    case .lacksMeshKey: .leftOut(one.peer)
                    case .isAway:
                        PeerError(.peerUnreachable, "\(one.peer) was left out, because it is not connected")
                    }
            }
        }
    }

    /// If any recipient has failed so does the call, with the reply attached.
    func failing(with errors: [PeerError]) -> Result<Self, CallFailure> {
        guard let first = errors.first else { return .success(self) }
        let others = errors.count > 1 ? " (and \(errors.count - 1) more of \(results.count) failed)" : ""
        return .failure(CallFailure(PeerError(first.name, first.message + others), details: fields))
    }
}

extension SendReply {
    static func answer(_ id: MessageID, _ outcomes: Result<[SendOutcome], PeerError>, leftOut: [LeftOut])
        -> Result<Self, CallFailure>
    {
        outcomes.mapError { CallFailure($0) }.flatMap { outcomes in
            Self(id: id.description, results: outcomes, addressed: outcomes.map(\.peer), leftOut: leftOut)
                .failing(with: outcomes.compactMap(\.error))
        }
    }
}
