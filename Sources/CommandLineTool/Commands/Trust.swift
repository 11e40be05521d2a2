import ControlClient
import ControlProtocol

private let fullID = Argument(name: "ID", kind: .peerID, summary: "The peer's full ID, from its `peerctl id`")

extension Command {
    static let needsPrivilege = "Only root and the daemon's own user may do this."

    static let trust = Command(
        name: "trust", usage: ["ID"], summary: "Trust a peer, which lifts the limits on guests",
        details: "A name or a short ID will not do, because anyone can copy those. \(needsPrivilege)",
        arguments: [fullID],
        examples: ["peerctl trust k5qm2xwa7dfh3jzp4tuvc6ybneig2lsr5oa7dfh3jzp4tuvc6ybq"],
        run: { context in
            try context.show(
                context.call(Methods.peerTrust) { $0.peer = context.invocation.text(of: fullID) },
                lines: standing)
        })

    static let untrust = Command(
        name: "untrust", usage: ["PEER"], summary: "Make a trusted peer a guest again",
        details: needsPrivilege,
        arguments: [.peer],
        examples: ["peerctl untrust bob"],
        run: { context in
            try context.show(
                context.call(Methods.peerUntrust) { $0.peer = context.invocation.text(of: .peer) },
                lines: standing)
        })
}

private func standing(_ reply: PeerReply) -> [String] {
    ["\(reply.peer.label) is \(reply.peer.trusted ? "trusted" : "a guest")"]
}
