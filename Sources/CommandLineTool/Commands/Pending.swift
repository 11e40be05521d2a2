import ControlProtocol
import Linux
import Model
import PeerClient

private let item = Argument(name: "ID", kind: .text, summary: "From the first column of `peerctl pending`")

extension Command {
    static let pending = Command(
        name: "pending", summary: "List the invitations that wait for an answer",
        details: "Strangers wait only where Admit=ask.",
        examples: ["peerctl pending"],
        run: { context in
            let console = context.console
            let result = try context.call("pending.list")
            try context.show(result) {
                let items: [JSONObject] = try result.member("pending")
                if items.isEmpty, console.isTerminal { console.note("nothing waits for an answer") }
                var table = Table(
                    heading: ["ID", "TIME", "KIND", "FROM", "PEER", "CONTEXT"], inColour: console.usesColour)
                return table.lines(for: try items.map { try row(for: $0, onTerminal: console.isTerminal) })
            }
        })

    static let accept = Command(
        name: "accept", usage: ["ID"], summary: "Accept an invitation",
        details: "The peer comes in as a guest: accepting grants no trust.",
        arguments: [item],
        examples: ["peerctl accept 3"],
        run: { try answer("pending.accept", reportedAs: "accepted", in: $0) })

    static let decline = Command(
        name: "decline", usage: ["ID"], summary: "Decline an invitation",
        details: "The peer may ask again; `peerctl block` stops that.",
        arguments: [item],
        examples: ["peerctl decline 3"],
        run: { try answer("pending.decline", reportedAs: "declined", in: $0) })
}

private func row(for fields: JSONObject, onTerminal: Bool) throws -> [Cell] {
    let item = try PendingItem(fields)
    return [
        Cell(item.id), Cell(try fields.member("time", as: Timestamp.self).local, .dim), Cell(item.kind),
        Cell(orDash: item.name), Cell(item.from.short),
        Cell(orDash: BodyPreview.text(of: item.context, onTerminal: onTerminal)),
    ]
}

private func answer(_ method: String, reportedAs outcome: String, in context: Context) throws {
    let result = try context.call(method, ["id": context.invocation[item]])
    try context.show(result) { ["\(outcome) \(try PendingItem(result).title)"] }
}
