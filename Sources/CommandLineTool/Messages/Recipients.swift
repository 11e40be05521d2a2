import ControlClient
import ControlProtocol
import Model

/// The ways to say whom something is for.
enum Recipients {
    private static let to = Option(
        name: "to", value: ("PEER", .peer), repetition: .adds, summary: "This peer")
    private static let all = Option(name: "all", summary: "Every connected peer")
    private static let group = Option(
        name: "group", value: ("GROUP", .text), summary: "The members of this group")
    private static let role = Option(
        name: "role", value: ("ROLE", .label), summary: "The fleet's members with this role"
    )
    private static let trusted = Option(name: "trusted", summary: "Leave guests out")

    static let options = [to, all, group, role, trusted]
    static let argument = Argument.peer(replacedBy: [to, all, group, role])

    static func check(_ invocation: Invocation) throws(PeerError) {
        guard argument.replacedBy.count(where: invocation.has) <= 1 else {
            throw invocation.command.misuse("give only one of --to, --all and --group, or else --role")
        }
    }

    static func parameters(_ invocation: Invocation) -> RecipientParameters {
        RecipientParameters {
            $0.to = invocation.value(of: to) ?? invocation[argument].map { [$0] }
            $0.isAll = invocation.has(all)
            $0.group = invocation.value(of: group).map(Label.init(unchecked:))
            $0.role = invocation.value(of: role)
            $0.isTrustedOnly = invocation.has(trusted)
        }
    }

    /// It goes by the command line, so that the form of the output does not depend on who is there.
    static func mayBeSeveral(_ invocation: Invocation) -> Bool {
        invocation.has(all) || invocation.has(group) || invocation.has(role)
            || (invocation.value(of: to) ?? [String]()).count > 1
    }

    /// A sentence for each member that a send or a request passed over, from its result or
    /// its error's details.
    static func leftOut(in result: JSONObject) -> [String] {
        // Most results have none, and reading one as a record for the first time takes 0.1 ms.
        guard result["left_out"] != nil else { return [] }
        let reply = try? RecipientsReply<NoMembers>(fields: result)
        return reply?.leftOut.compactMap { $0.error?.message } ?? []
    }

    static func noteLeftOut(in result: JSONObject, on console: Console) {
        for sentence in leftOut(in: result) { console.note(sentence) }
    }

    /// A line for each recipient of a send that failed. None for a lone one, of whom the error says all.
    static func outcomeLines(for failure: CallFailure) -> [String] {
        let rows = failure.outcomes.map { outcome in
            [Cell(outcome.label), Cell(outcome.status.rawValue)]
                + (outcome.error.map { [Cell($0.message)] } ?? [])
        }
        var table = Table(inColour: false)
        return rows.count > 1 ? table.lines(for: rows) : []
    }
}
