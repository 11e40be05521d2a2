import ControlClient
import ControlProtocol
import Model

private let everyone = Option(
    name: "all", summary: "Also known peers that are away, blocked or were turned away")
private let match = Option(
    name: "match", value: ("KEY=VALUE", .infoPair), repetition: .adds,
    summary: "Only peers whose discovery info has this pair")

extension Command {
    static let list = Command(
        name: "list", usage: ["[--all] [--match KEY=VALUE]"],
        summary: "List the peers that are nearby or connected",
        options: [everyone, match],
        examples: ["peerctl list", "peerctl list --all --match role=camera"],
        run: { context in
            let invocation = context.invocation
            let wanted = try (invocation.value(of: match) ?? [String]()).map(DiscoveryInfo.Pair.init)
            var result = try context.call(Methods.peerList) { $0.includesAway = invocation.has(everyone) }
            if !wanted.isEmpty { try result.keepItems { $0.info.contains(all: wanted) } }
            try context.show(result) { reply in
                if reply.peers.isEmpty { context.console.note(whyEmpty(invocation)) }
                let hasGroups = reply.peers.contains { !$0.groups.isEmpty }
                let heading =
                    ["NAME", "ID", "STATE", "TRUST", "ADDRESS", "RTT"] + (hasGroups ? ["GROUPS"] : [])
                let rows = reply.peers.map {
                    row(for: $0) + (hasGroups ? [Cell(orDash: $0.groups.joined(separator: ","))] : [])
                }
                let turnedAway = invocation.has(everyone) ? reply.peers.compactMap(\.turnedAway) : []
                return context.console.table(heading: heading, rows) + context.console.lines(for: turnedAway)
            }
        })
}

private func row(for peer: PeerSummary) -> [Cell] {
    [
        Cell(orDash: peer.name), Cell(peer.id.short), Cell(state: peer.state),
        standing(of: peer), Cell(orDash: peer.addresses.first ?? peer.turnedAway?.address),
        Cell(orDash: peer.rtt?.asRoundTrip),
    ]
}

private func standing(of peer: PeerSummary) -> Cell {
    if peer.blocked { return Cell("blocked", .yellow) }
    return peer.turnedAway == nil ? Cell(trusted: peer.trusted) : Cell("turned-away", .yellow)
}

private func whyEmpty(_ invocation: Invocation) -> String {
    if invocation.has(match) { return "no peers match; `peerctl list --json` shows each peer's info" }
    let advice = "start peerd on another machine of this network"
    return invocation.has(everyone)
        ? "no peers are known yet; \(advice)"
        : "no peers nearby; \(advice), or add --all for those that are away"
}
