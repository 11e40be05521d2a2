import Exchanges
import Mesh
import Model

extension ExchangeFailure {
    func explained(asRequestTo label: PeerLabel, topic: Topic) -> PeerError {
        switch self {
        case .unreached(let failure): failure.explained
        case .ours(.timeout): PeerError(.timeout, "\(label) timed out: no answer came")
        case .ours(let reason): PeerError(reason, "the request was withdrawn")
        case .theirs(.notAllowed): .notAllowed(.request, on: topic.text, by: "\(label)")
        case .theirs(.cancelled):
            PeerError(.peerUnreachable, "the responder on \(label) went away before it answered")
        case .theirs(let reason):
            PeerError(reason, Self.requestCause(reason, label: label, topic: topic.text.quoted))
        }
    }

    /// `name` is given while the stream has yet to be accepted.
    func explained(asStreamWith label: PeerLabel, name: Label? = nil) -> PeerError {
        switch self {
        case .unreached(let failure): failure.explained
        case .ours(.cancelled), .theirs(.cancelled):
            PeerError(
                .streamBroken, "the stream with \(label) broke: one end went away before it had finished")
        case .theirs(.notAllowed) where name != nil:
            .notAllowed(.stream, on: name?.text ?? "", by: "\(label)")
        case .ours(.notAllowed), .theirs(.notAllowed):
            PeerError(.notAllowed, "the stream with \(label) broke: the rules at one end no longer allow it")
        case .ours(let reason), .theirs(let reason):
            PeerError(reason, Self.streamCause(reason, label: label, name: name?.text.quoted ?? "the stream"))
        }
    }

    private static func requestCause(_ reason: PeerError.Name, label: PeerLabel, topic: String) -> String {
        switch reason {
        case .noListener: "nothing on \(label) answers \(topic); run `peerctl respond` there"
        case .notTrusted:
            "\(label) answers only peers that it trusts; pair with it, or give `respond` --guests there"
        case .declined:
            "\(label) answers \(topic) only for other peers; add this one to `respond`'s --from there"
        case .tooLarge: "\(label) takes \(ByteCount.spoken(Limits.guestMessageBytes)) at most from a guest"
        case .busy: "\(label) has too many requests in hand; try again"
        case .peerUnreachable: "the session with \(label) ended before it answered"
        default: "\(label) did not answer (\(reason.text))"
        }
    }

    private static func streamCause(_ reason: PeerError.Name, label: PeerLabel, name: String) -> String {
        switch reason {
        case .noListener: "nothing on \(label) listens to \(name); run `peerctl listen` there"
        case .notTrusted:
            "streams with \(label) need the listener's trust; pair with it, or give `listen` --guests"
        case .declined:
            "the listener on \(label) declined the stream; it may be in use, or have a --from for other peers"
        case .streamBroken: "the stream with \(label) broke: the program there failed"
        case .busy: "\(label) has too many streams; try again"
        case .peerUnreachable: "the stream broke: the session with \(label) ended"
        default: "the stream with \(label) broke (\(reason.text))"
        }
    }
}
