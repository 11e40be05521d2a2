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
            var result = try context.call("peer.list", ["all": invocation.has(everyone)])
            let peers = try result.member("peers", as: [JSONObject].self).filter {
                try $0.member("info", as: DiscoveryInfo.self).contains(all: wanted)
            }
            result["peers"] = peers.json
            try context.show(result) {
                if peers.isEmpty { context.console.note(whyEmpty(invocation)) }
                let groups = try peers.map {
                    try $0.member("groups", as: [String].self).joined(separator: ",")
                }
                let hasGroups = groups.contains { !$0.isEmpty }
                let heading =
                    ["NAME", "ID", "STATE", "TRUST", "ADDRESS", "RTT"] + (hasGroups ? ["GROUPS"] : [])
                let rows = try zip(peers, groups).map {
                    try row(for: $0.decoded()) + (hasGroups ? [Cell(orDash: $1)] : [])
                }
                let turnedAway: [TurnedAway] =
                    try invocation.has(everyone)
                    ? peers.compactMap { try $0.memberIfPresent("turned_away") } : []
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
