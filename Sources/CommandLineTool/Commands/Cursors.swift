import ControlClient
import ControlProtocol
import Model

private let delete = Option(
    name: "delete", value: ("NAME", .text), summary: "Delete this cursor, so that it holds no messages back")

extension Command {
    static let cursors = Command(
        name: "cursors", usage: ["[--delete NAME]"], summary: "List the inbox's named readers, or delete one",
        details: "`peerctl watch --cursor` makes one. The inbox keeps what a cursor has yet to read from"
            + " trusted peers, and refuses new messages when that fills it.",
        options: [delete],
        examples: ["peerctl cursors", "peerctl cursors --delete printer"],
        run: { context in
            if let name = context.invocation[delete] {
                return try context.show(context.call("cursor.delete", ["name": name]))
            }
            let console = context.console
            let result = try context.call("cursor.list")
            try context.show(result) {
                let cursors: [JSONObject] = try result.member("cursors")
                if cursors.isEmpty, console.isTerminal { console.note("there are no cursors") }
                return console.table(
                    heading: ["NAME", "SEQ", "BEHIND", "FROM", "TOPICS"], try cursors.map(row))
            }
        })
}

private func row(for cursor: JSONObject) throws -> [Cell] {
    let behind: Int = try cursor.member("behind")
    let senders = try (cursor.memberIfPresent("from") ?? [String]()).map { PeerID($0)?.short ?? $0 }
    let trust = try cursor.memberIfPresent("trusted") == true ? ["trusted"] : []
    return try [
        Cell(cursor.member("name")), Cell(String(cursor.member("seq", as: Int.self))),
        Cell(String(behind), behind > 0 ? .yellow : nil),
        Cell(orDash: (senders + trust).joined(separator: ",")),
        Cell(orDash: cursor.memberIfPresent("topics", as: [String].self)?.joined(separator: ",")),
    ]
}
