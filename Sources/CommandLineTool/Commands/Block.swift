import ControlClient
import ControlProtocol

extension Command {
    static let block = Command(
        name: "block", usage: ["PEER"], summary: "Disconnect a peer and refuse it from now on",
        details: "It loses any trust, and only `peerctl list --all` shows it. What is queued for it stays."
            + " \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl block k5qm2xwa"],
        run: { try change(Methods.peerBlock, reportedAs: "is blocked", in: $0) })

    static let unblock = Command(
        name: "unblock", usage: ["PEER"], summary: "Stop refusing a blocked peer",
        details: "The trust that it lost does not come back. \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl unblock k5qm2xwa"],
        run: { try change(Methods.peerUnblock, reportedAs: "is no longer blocked", in: $0) })

    static let forget = Command(
        name: "forget", usage: ["PEER"], summary: "Drop a peer's trust, block, pinned names and addresses",
        details:
            "It also drops what is queued for the peer. Use it when a machine is retired, or has a new key"
            + " under its old name. \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl forget k5qm2xwa"],
        run: { context in
            let result = try context.call(Methods.peerForget) { $0.peer = context.invocation.text(of: .peer) }
            try context.show(result) { ["\($0.peer.label) is forgotten"] }
            guard !context.wantsJSON else { return }
            let reply = try result.value
            for (count, noun) in [(reply.droppedMessages, "message"), (reply.droppedFiles, "file")]
            where count > 0 {
                context.console.note("dropped \(count.counting("queued " + noun)) for it")
            }
            if reply.heldMeshKey {
                context.console.note(
                    "it holds a mesh key, so it is trusted whenever it connects; change the key, or use `sudo peerctl block`"
                )
            }
        })
}

private func change(
    _ method: Method<PeerParameters, PeerReply>, reportedAs outcome: String, in context: Context
) throws {
    let result = try context.call(method) { $0.peer = context.invocation.text(of: .peer) }
    try context.show(result) { ["\($0.peer.label) \(outcome)"] }
}
