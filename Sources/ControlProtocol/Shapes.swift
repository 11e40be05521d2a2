import Model

/// The objects that several results and events share.
extension Shape {
    static let peer = named(
        "Peer",
        [
            "id": peerID, "name": text, "state": choice(of: SessionState.self), "nearby": flag,
            "trusted": flag, "blocked": flag, "info": pairs, "groups": list(text), "addresses": list(text),
            "path": text.orNull, "via": list(peerID), "rtt": seconds.orNull, "last_seen": time.orNull,
            "turned_away?": turnedAway,
        ])
    static let turnedAway = named(
        "TurnedAway",
        ["id": peerID, "name": text, "address": text, "reason": text, "time": time, "fix": text])
    static let problem = named("Problem", ["name": text, "message": text])
    static let finding = named("Finding", ["name": text, "message": text, "cause": text, "fix": text])
    static let pendingSummary: Shape = [
        "id": text, "kind": choice("invitation", "file"), "from": peerID, "name": text,
    ]
    static let invitation =
        pendingSummary + bytes("context") + ["certificates": list(text), "time": time, "pending": flag]
    static let answer: Shape =
        [
            "peer": peerID.orNull, "name": text, "status": choice("answered", "unanswered"),
            "exit_status?": byte, "error?": problem,
        ] + bytes("body") + bytes(ErrorOutput.key)

    /// The two members of which `appendBytes` writes one.
    static func bytes(_ key: String) -> Shape { [key + "?": text, key + "_base64?": base64] }

    /// An object with the members of both.
    static func + (one: Shape, other: Shape) -> Shape { object(one.members + other.members) }

    private var members: [Field] {
        switch self {
        case .object(let fields): fields
        case .named(_, let shape): shape.members
        default: preconditionFailure("only objects can be joined")
        }
    }
}
