import ControlClient
import ControlProtocol
import Model

private let member = Argument(
    name: "PEER", kind: .peer, summary: "A member's name, its ID, or the start of its ID")
private let fullID = Argument(name: "ID", kind: .peerID, summary: "The peer's full ID, from its `peerctl id`")
private let roles = Argument(name: "ROLE", kind: .label, count: .any, summary: "All that it is to have")
private let newName = Argument(name: "NAME", kind: .text, summary: "A name that no other member has")
private let who = Argument(
    name: "WHO", kind: .peer,
    summary: "A peer, member, trusted, role:ROLE, peer:ID, user:NAME or unix-group:NAME")
private let action = Argument(
    name: "ACTION", kind: .action, summary: "send, file, request, stream, set or read")
private let topic = Argument(
    name: "TOPIC", kind: .topic, summary: "A topic, a value's key or a stream's name")

extension Command {
    static let fleetList = Command(
        name: "fleet list", summary: "List the members, and the keys that have been removed",
        examples: ["peerctl fleet list"],
        run: { context in
            try context.show(context.call(Methods.fleetList)) {
                context.console.table(heading: ["NAME", "ID", "ROLES", "STATE", "SEEN"], $0.members.map(row))
            }
        })

    static let fleetAdd = Command(
        name: "fleet add", usage: ["ID [--role ROLE]..."], summary: "Enrol a key with no token",
        details:
            "The members then trust it. For it to trust them, it joins with the fleet's ID. \(needsSigningKey)",
        arguments: [fullID], options: [.givenRole],
        examples: ["sudo peerctl fleet add k5qm2xwa7dfh3jzp4tuvc6ybneig2lsr5oa7dfh3jzp4tuvc6ybq"],
        run: { context in
            let reply = try context.call(Methods.fleetAdd) {
                $0.peer = PeerID(context.invocation.text(of: fullID)) ?? .placeholder
                $0.roles = context.invocation.value(of: .givenRole) ?? []
            }
            try context.show(reply) {
                ["added \($0.member.label); now run this there:", "sudo peerctl fleet join \($0.fleet.id)"]
            }
        })

    static let fleetRole = Command(
        name: "fleet role", usage: ["PEER ROLE..."], summary: "Replace a member's roles",
        details: needsSigningKey,
        arguments: [member, roles], examples: ["sudo peerctl fleet role lobby kiosk screen"],
        run: { context in
            let reply = try context.call(Methods.fleetRole) {
                $0.peer = context.invocation.text(of: member)
                $0.roles = context.invocation.words(of: roles).map {
                    Label(unchecked: String(decoding: $0, as: UTF8.self))
                }
            }
            try context.show(reply) { reply in
                let roles = reply.member.roles.joined(separator: ", ").printable
                return ["\(reply.member.label) has \(roles.isEmpty ? "no role" : "the roles: \(roles)")"]
            }
        })

    static let fleetRename = Command(
        name: "fleet rename", usage: ["PEER NAME"], summary: "Change a member's name",
        details: needsSigningKey,
        arguments: [member, newName], examples: ["sudo peerctl fleet rename kiosk-7 lobby"],
        run: { context in
            let before = try context.call(Methods.fleetList).value.members
            let reply = try context.call(Methods.fleetRename) {
                $0.peer = context.invocation.text(of: member)
                $0.name = DisplayName(unchecked: context.invocation.text(of: newName))
            }
            try context.show(reply) { reply in
                let old = before.first { $0.id == reply.member.id } ?? reply.member
                return ["renamed \(old.label) to \(reply.member.name.printable)"]
            }
        })

    static let fleetRemove = Command(
        name: "fleet remove", usage: ["PEER"], summary: "Remove a machine for good, everywhere",
        details:
            "Each member ends its session with it on hearing of this, from any other member. The token that it joined"
            + " with is withdrawn. \(needsSigningKey)",
        arguments: [member], examples: ["sudo peerctl fleet remove kiosk-7"],
        run: { context in
            try context.show(
                context.call(Methods.fleetRemove) { $0.peer = context.invocation.text(of: member) }
            ) {
                [
                    "removed \($0.member.label)"
                        + ($0.member.token.map { ", and withdrew its token \($0)" } ?? "")
                ]
            }
        })

    static let allowed = Command(
        name: "allowed", usage: ["WHO ACTION TOPIC"],
        summary: "Say whether this machine would allow it, and why",
        details: "It exits 0 if it would, and 6 if not.", arguments: [who, action, topic],
        examples: ["peerctl allowed role:kiosk request run", "peerctl allowed user:till read orders/7"],
        run: { context in
            let reply = try context.call(Methods.ruleCheck) {
                $0.who = context.invocation.text(of: who)
                $0.action = context.invocation.text(of: action)
                $0.topic = Topic(unchecked: context.invocation.text(of: topic))
            }
            try ignoringReaderGone {
                try context.show(reply) { ["\($0.isAllowed ? "yes" : "no"): \($0.reason.printable)"] }
            }
            guard try reply.value.isAllowed else { throw AlreadyReported(status: .refused) }
        })
}

extension MemberSummary {
    fileprivate var label: String { id.label(name: name) }
}

private func row(for member: MemberSummary) -> [Cell] {
    [
        Cell(orDash: member.name), Cell(member.id.short), Cell(orDash: member.roles.joined(separator: ",")),
        member.isRemoved ? Cell("removed", .yellow) : Cell(state: member.state),
        member.state == .connected ? Cell("now") : Cell(member.lastSeen?.local ?? "never", .dim),
    ]
}
