import ControlClient
import ControlProtocol
import Model

private let everyone = Option(name: "all", summary: "Every connected peer")
private let peer = Argument.peer(replacedBy: [everyone])

extension Option {
    static let context = Option(
        name: "context", value: ("TEXT", .text), summary: "Shown to whoever decides; up to 64 KiB")
}

extension Context {
    var invitationTimeout: Duration { timeout.flatMap { $0 > .zero ? $0 : nil } ?? .seconds(30) }

    /// The parameters of `peer.invite`.
    func invitation(to peer: String?) -> JSONObject {
        ["peer": peer, "context": invocation[.context], "timeout": invitationTimeout]
    }
}

extension Command {
    static let invite = Command(
        name: "invite", usage: ["PEER [--context TEXT]"],
        summary: "Invite a peer to connect, and wait for its answer",
        details: "It exits 6 if the peer declines, 5 if it does not answer in 30 s or by --timeout, and 1 if "
            + "it cannot be reached. Interrupting it withdraws the invitation.",
        arguments: [.peer], options: [.context],
        examples: ["peerctl invite bob", "peerctl invite kiosk --context table-4 --timeout 2m"],
        run: { context in
            let result = try context.connect().call(
                "peer.invite", context.invitation(to: context.invocation[.peer]),
                patience: context.invitationTimeout + Client.margin)
            try context.show(result) {
                ["connected to \(try result.member("peer", as: PeerSummary.self).label)"]
            }
        })

    static let disconnect = Command(
        name: "disconnect", usage: ["PEER", "--all"], summary: "End the session with a peer",
        details: "Neither side dials again until a user sends, pings or invites.",
        arguments: [peer], options: [everyone],
        examples: ["peerctl disconnect bob", "peerctl disconnect --all"],
        run: { context in
            let invocation = context.invocation
            let result = try context.call(
                "peer.disconnect", ["peer": invocation[peer], "all": invocation[everyone]])
            try context.show(result) {
                try result.member("peers", as: [PeerSummary].self).map { "disconnected from \($0.label)" }
            }
        })
}
