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
        run: { try changeTrust("peer.trust", of: fullID, in: $0) })

    static let untrust = Command(
        name: "untrust", usage: ["PEER"], summary: "Make a trusted peer a guest again",
        details: needsPrivilege,
        arguments: [.peer],
        examples: ["peerctl untrust bob"],
        run: { try changeTrust("peer.untrust", of: .peer, in: $0) })
}

private func changeTrust(_ method: String, of argument: Argument, in context: Context) throws {
    let result = try context.call(method, ["peer": context.invocation[argument]])
    try context.show(result) {
        let peer: PeerSummary = try result.member("peer")
        return ["\(peer.label) is \(peer.trusted ? "trusted" : "a guest")"]
    }
}
