import ControlProtocol
import Model
import Session

extension SendOutcome {
    init(for peer: Peer, status: Status, error: PeerError? = nil) {
        self.init(peer: peer.id, name: peer.name?.text ?? "", status: status, error: error)
    }

    init(missed miss: Addressing.Miss) {
        self.init(peer: miss.peer, name: miss.name, status: .notSent, error: miss.error)
    }

    /// What came of committing a message to our own queue.
    init(queueingFor peer: Peer, error: PeerError?) {
        guard let error, error.name == .storageFailed else {
            self.init(for: peer, status: error == nil ? .queued : .notSent, error: error)
            return
        }
        let doubt = PeerError(error.name, error.message + "; the message may yet arrive")
        self.init(for: peer, status: .unknown, error: doubt)
    }

    /// Puts into words what the session reported.
    init(_ outcome: MessageSender.Outcome, for peer: Peer, bytes: Int, refusal: PeerError?) {
        guard case .failed(let reason, _) = outcome else {
            self.init(for: peer, status: .delivered)
            return
        }
        let isUnknown = outcome.mayHaveArrived
        let cause =
            (refusal?.message ?? Self.cause(reason, peer: peer, bytes: bytes))
            + (isUnknown ? "; the message may have arrived" : "")
        self.init(for: peer, status: isUnknown ? .unknown : .notSent, error: PeerError(reason, cause))
    }

    private static func cause(_ reason: PeerError.Name, peer: Peer, bytes: Int) -> String {
        switch reason {
        case .timeout:
            "timed out sending to \(peer.label): "
                + (peer.isConnected ? "no receipt came" : peer.outreach.obstacle)
        case .tooLarge:
            "the message has \(bytes) bytes, and \(peer.label) takes \(ByteCount.spoken(Limits.guestMessageBytes)) "
                + "at most from a guest; run `sudo peerctl trust ID` there, with the ID that `peerctl id` prints here"
        case .peerFull:
            "the inbox of \(peer.label) is full; see `peerctl doctor` there, or raise its InboxSize="
        case .noListener:
            "nothing on \(peer.label) is reading live messages on this topic; run `peerctl watch` there"
        case .peerUnreachable: "the session with \(peer.label) ended"
        case .noSpace: "the disk of \(peer.label) is full; make room there"
        case .storageFailed: "the database of \(peer.label) failed; see its log"
        case .stopping: "the daemon stopped before \(peer.label) confirmed the message"
        default: "\(peer.label) did not take the message (\(reason.text))"
        }
    }
}

extension MessageSender.Outcome {
    var mayHaveArrived: Bool {
        guard case .failed(let reason, let hasLeft) = self else { return true }
        // A commit that fails in its sync may still be there after a restart.
        return hasLeft || reason == .storageFailed
    }
}
