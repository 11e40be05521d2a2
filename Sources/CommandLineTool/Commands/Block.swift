import ControlClient
import ControlProtocol

extension Command {
    static let block = Command(
        name: "block", usage: ["PEER"], summary: "Disconnect a peer and refuse it from now on",
        details: "It loses any trust, and only `peerctl list --all` shows it. What is queued for it stays."
            + " \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl block k5qm2xwa"],
        run: { try change("peer.block", reportedAs: "is blocked", in: $0) })

    static let unblock = Command(
        name: "unblock", usage: ["PEER"], summary: "Stop refusing a blocked peer",
        details: "The trust that it lost does not come back. \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl unblock k5qm2xwa"],
        run: { try change("peer.unblock", reportedAs: "is no longer blocked", in: $0) })

    static let forget = Command(
        name: "forget", usage: ["PEER"], summary: "Drop a peer's trust, block, pinned names and addresses",
        details:
            "It also drops what is queued for the peer. Use it when a machine is retired, or has a new key"
            + " under its old name. \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl forget k5qm2xwa"],
        run: { context in
            let result = try change("peer.forget", reportedAs: "is forgotten", in: context)
            guard !context.wantsJSON else { return }
            for noun in ["message", "file"] {
                let count: Int = try result.memberIfPresent("dropped_\(noun)s") ?? 0
                if count > 0 { context.console.note("dropped \(count.counting("queued " + noun)) for it") }
            }
            if try result.memberIfPresent("mesh_key") == true {
                context.console.note(
                    "it holds a mesh key, so it is trusted whenever it connects; change the key, or use `sudo peerctl block`"
                )
            }
        })
}

@discardableResult
private func change(_ method: String, reportedAs outcome: String, in context: Context) throws -> JSONObject {
    let result = try context.call(method, ["peer": context.invocation[.peer]])
    try context.show(result) { ["\(try result.member("peer", as: PeerSummary.self).label) \(outcome)"] }
    return result
}
