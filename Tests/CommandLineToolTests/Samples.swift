import ControlClient
import ControlProtocol
import Model

extension SendOutcome {
    init(peer: PeerID?, name: String, status: SendStatus, error: PeerError? = nil) {
        self.init {
            $0.peer = peer
            $0.name = name
            $0.status = status
            $0.error = error
        }
    }
}

extension CallFailure {
    /// The failure of the send with the ID 7.
    init(_ error: PeerError, outcomes: [SendOutcome]) {
        self.init(error, details: ["id": "7", "results": outcomes])
    }
}

extension DaemonEvent {
    init(text: String) throws { try self.init(JSONObject(json: JSON(parsing: Array(text.utf8)[...]))) }
}
