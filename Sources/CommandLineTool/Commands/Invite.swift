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

    func invitation(to peer: String) -> Call {
        Call(Methods.peerInvite) {
            $0.peer = peer
            $0.context = invocation.value(of: .context).map { (text: String) in Array(text.utf8) }
            $0.timeout = invitationTimeout
        }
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
            let call = context.invitation(to: context.invocation.text(of: .peer))
            let result = try context.connect().call(call, timeout: context.invitationTimeout + Client.margin)
            try context.show(Received<PeerReply>(result)) { ["connected to \($0.peer.label)"] }
        })

    static let disconnect = Command(
        name: "disconnect", usage: ["PEER", "--all"], summary: "End the session with a peer",
        details: "Neither side dials again until a user sends, pings or invites.",
        arguments: [peer], options: [everyone],
        examples: ["peerctl disconnect bob", "peerctl disconnect --all"],
        run: { context in
            let result = try context.call(Methods.peerDisconnect) {
                $0.peer = context.invocation[peer]
                $0.isAll = context.invocation.has(everyone)
            }
            try context.show(result) { $0.peers.map { "disconnected from \($0.label)" } }
        })
}
