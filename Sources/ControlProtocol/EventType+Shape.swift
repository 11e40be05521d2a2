extension EventType {
    /// The event's `params`.
    var shape: Shape { .named("event." + rawValue, ["type": .choice(rawValue)] + details.members) }

    var summary: String { details.summary }

    private var details: (summary: String, members: Shape) {
        switch self {
        case .message:
            (
                "A message has arrived; only a stored one has a seq",
                [
                    "seq?": .count, "id": .text, "from": .peerID, "name": .text, "trusted": .flag,
                    "topic": .text, "delivery": .choice(of: Delivery.self), "time": .time, "folder?": .flag,
                    "file_gone?": .flag,
                ] + .bytes("body") + .bytes("file")
            )
        case .peerFound: ("A peer has appeared", ["peer": .peer])
        case .peerChanged: ("What is known of a peer has changed", ["peer": .peer])
        case .peerLost: ("A peer has gone", ["peer": .peer])
        case .peerState: ("The state of a peer's session has changed", ["peer": .peer])
        case .invitation: ("A peer invites us; if pending, it waits for an answer", .invitation)
        case .invitationEnded:
            (
                "An invitation waits no more",
                .pendingSummary + ["outcome": .choice("accepted", "declined", "withdrawn")]
            )
        case .pairing:
            ("A peer has started pairing, and waits for us", ["from": .peerID, "name": .text.orNull])
        case .request:
            (
                "A request for this connection to answer",
                ["id": .text, "from": .peerID, "name": .text.orNull, "trusted": .flag, "topic": .text]
                    + .bytes("body")
            )
        case .requestCancelled: ("The asker has given up", ["id": .text])
        case .answer: ("One recipient's result of a streamed request", ["id": .text] + .answer)
        case .transferOffered: ("A guest's file waits for an answer", .transfer)
        case .transferStarted: ("A file has begun to move, or goes on after a break", .transfer)
        case .transferProgress: ("More of a file has moved", .transfer)
        case .transferFinished: ("A transfer has ended; with error, it failed", .transfer)
        case .streamIncoming:
            (
                "A stream for this connection to accept",
                ["id": .text, "from": .peerID, "name": .text.orNull, "trusted": .flag, "stream": .text]
            )
        case .streamBroken:
            (
                "A stream of this connection has broken; if drained, its socket holds all that was sent",
                ["id": .text, "error": .problem, "drained?": .flag]
            )
        case .warning: ("Something has gone wrong, and lasts", .finding)
        case .gap:
            (
                "Events were missed; with first_seq, they were stored messages that the inbox dropped",
                ["missed": .count, "first_seq?": .count, "last_seq?": .count]
            )
        }
    }
}
