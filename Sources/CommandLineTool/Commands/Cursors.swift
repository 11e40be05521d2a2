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
            if let name: String = context.invocation.value(of: delete) {
                return try context.show(
                    context.call(Methods.cursorDelete) { $0.name = Label(unchecked: name) })
            }
            try context.show(context.call(Methods.cursorList)) {
                context.console.table(
                    heading: ["NAME", "SEQ", "BEHIND", "FROM", "TOPICS"], whyEmpty: "there are no cursors",
                    $0.cursors.map(row))
            }
        })
}

private func row(for cursor: CursorsReply.Cursor) -> [Cell] {
    let senders = [cursor.from?.short, cursor.isTrustedOnly ? "trusted" : nil].compactMap { $0 }
    return [
        Cell(cursor.name), Cell(String(cursor.seq)),
        Cell(String(cursor.behind), cursor.behind > 0 ? .yellow : nil),
        Cell(orDash: senders.joined(separator: ",")), Cell(orDash: cursor.topics.joined(separator: ",")),
    ]
}
