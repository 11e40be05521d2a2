import ControlClient
import ControlProtocol
import Model

private let everyone = Option(
    name: "all", summary: "Also known peers that are away, blocked or were turned away")
private let match = Option(
    name: "match", value: ("KEY=VALUE", .infoPair), repetition: .adds,
    summary: "Only peers whose discovery info has this pair")
private let group = Option(
    name: "group", value: ("GROUP", .label),
    summary: "Only this group's members, also trusted ones that are away")
private let role = Option(
    name: "role", value: ("ROLE", .label),
    summary: "Only the fleet's members with this role, also those that are away")
private let value = Option(
    name: "value", value: ("KEY", .key), repetition: .adds,
    summary: "Add a column of each peer's value, and list trusted peers that are away too")
private let live = Option(name: "watch", summary: "Keep the table live")

extension Command {
    static let list = Command(
        name: "list",
        usage: ["[--all] [--match KEY=VALUE] [--group GROUP] [--role ROLE] [--value KEY]... [--watch]"],
        summary: "List the peers that are nearby or connected",
        options: [everyone, match, group, role, value, live],
        examples: [
            "peerctl list", "peerctl list --all --match role=camera",
            "peerctl list --group kiosks --value status/version --watch",
        ],
        run: { context in
            let invocation = context.invocation
            let query = PeerListing.Query(
                includesAll: invocation.has(everyone),
                pairs: try (invocation.value(of: match) ?? [String]()).map(DiscoveryInfo.Pair.init),
                group: invocation.value(of: group), role: invocation.value(of: role),
                keys: invocation.value(of: value) ?? [])
            guard !invocation.has(live) else { return try LiveListing(query, in: context).run() }
            let listing = try PeerListing(query, on: context.connect())
            if let unknown = listing.unknownRole { throw PeerError.nobody(withRole: unknown) }
            try context.show(listing.fields) {
                if listing.isEmpty { context.console.note(query.whyEmpty) }
                return listing.lines(on: context.console)
            }
        })
}
