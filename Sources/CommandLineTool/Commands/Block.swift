import ControlClient
import ControlProtocol

extension Command {
    static let block = Command(
        name: "block", usage: ["PEER"], summary: "Disconnect a peer and refuse it from now on",
        details: "It loses any trust, and only `peerctl list --all` shows it. \(needsPrivilege)",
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
        details: "Use it when a machine has a new key under its old name. \(needsPrivilege)",
        arguments: [.peer],
        examples: ["peerctl forget k5qm2xwa"],
        run: { try change("peer.forget", reportedAs: "is forgotten", in: $0) })
}

private func change(_ method: String, reportedAs outcome: String, in context: Context) throws {
    let result = try context.call(method, ["peer": context.invocation[.peer]])
    try context.show(result) { ["\(try result.member("peer", as: PeerSummary.self).label) \(outcome)"] }
}
