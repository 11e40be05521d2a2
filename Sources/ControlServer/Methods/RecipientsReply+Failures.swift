import ControlProtocol
import Model

extension RecipientsReply {
    /// `leftOut` are the peers that a call for `all` or a group passed over, because they lost their trust with a
    /// change of the mesh key. That may have been meant, so it fails no call, but it may not, so the reply names them.
    /// One that is among the `addressed` came back with the key while the call waited.
    init(id: String, results: [Outcome], addressed: [PeerID?], leftOut: [PeerLabel]) {
        self.init()
        self.id = id
        self.results = results
        self.leftOut = leftOut.filter { !addressed.contains($0.id) }.map { label in
            SendOutcome {
                $0.peer = label.id
                $0.name = label.name?.text ?? ""
                $0.error = .leftOut(label)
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
    static func answer(_ id: MessageID, _ outcomes: Result<[SendOutcome], PeerError>, leftOut: [PeerLabel])
        -> Result<Self, CallFailure>
    {
        outcomes.mapError { CallFailure($0) }.flatMap { outcomes in
            Self(id: id.description, results: outcomes, addressed: outcomes.map(\.peer), leftOut: leftOut)
                .failing(with: outcomes.compactMap(\.error))
        }
    }
}
