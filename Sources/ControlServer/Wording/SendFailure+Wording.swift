import ControlProtocol
import Mesh
import Messaging
import Model

extension SendFailure: Explainable {
    var explained: PeerError {
        switch self {
        case .unreached(let failure): failure.explained
        case .store(let error): error.explained
        case .timedOut(let label, let obstacle):
            PeerError(
                .timeout, "timed out sending to \(label): \(obstacle?.text(for: label) ?? "no receipt came")")
        case .stopping(let label):
            PeerError(.stopping, "the daemon stopped before \(label) confirmed the message")
        case .withdrawn(let label): PeerError(.cancelled, "the message to \(label) was withdrawn")
        case .tooMuchPending(let limit):
            PeerError(.busy, "\(ByteCount.spoken(limit)) of messages are waiting to be sent; try again later")
        case .peerHoldsTooMuch(let label, let bytes): Self.pastShare(of: "\(label)", bytes: bytes)
        case .unaddressedHoldTooMuch(let recipients, let bytes):
            switch recipients.choice {
            case .named(let names):
                Self.pastShare(of: names.prefix(8).map(\.quoted).joined(separator: ", "), bytes: bytes)
            case .group(let group): Self.pastShare(of: "the group \(group.text.quoted)", bytes: bytes)
            case .role(let role): Self.pastShare(of: "the role \(role.text.quoted)", bytes: bytes)
            case .all, .subscribers: Self.pastShare(of: "any peer to connect", bytes: bytes)
            }
        case .outboxFull(let limit):
            PeerError(
                .noSpace,
                "the outbox is full at \(ByteCount.spoken(limit)); see `peerctl outbox`, or raise OutboxSize="
            )
        case .sessionEnded(let label): PeerError(.peerUnreachable, "the session with \(label) ended")
        case .notAllowed(let topic, let label): .notAllowed(.send, on: topic.text, by: "\(label)")
        case .refused(let reason, let label, let bytes):
            PeerError(reason, Self.cause(reason, label: label, bytes: bytes))
        }
    }

    private static func pastShare(of recipient: String, bytes: Int) -> PeerError {
        PeerError(
            .busy,
            "\(ByteCount.spoken(bytes)) of messages are waiting for \(recipient), which is its share of MemoryLimit=; "
                + "try again later, or use the queue")
    }

    private static func cause(_ reason: PeerError.Name, label: PeerLabel, bytes: Int) -> String {
        switch reason {
        case .tooLarge:
            "the message has \(bytes) bytes, and \(label) takes \(ByteCount.spoken(Limits.guestMessageBytes)) "
                + "at most from a guest; \(Advice.trustUs)"
        case .peerFull: "the inbox of \(label) is full; see `peerctl doctor` there, or raise its InboxSize="
        case .noListener:
            "nothing on \(label) is reading live messages on this topic; run `peerctl watch` there"
        case .timeout: "the message reached \(label) after its time had run out, and was dropped"
        case .noSpace: "the disk of \(label) is full; make room there"
        case .storageFailed: "the database of \(label) failed; see its log"
        default: "\(label) did not take the message (\(reason.text))"
        }
    }
}

extension SendOutcome {
    init(_ outcome: RecipientOutcome) {
        self.init()
        peer = outcome.peer
        name = outcome.name
        status = outcome.status
        error = outcome.failure?.explained
        guard status == .unknown, let error else { return }
        let doubt = if case .store = outcome.failure { "may yet arrive" } else { "may have arrived" }
        self.error = PeerError(error.name, "\(error.message); the message \(doubt)")
    }
}
