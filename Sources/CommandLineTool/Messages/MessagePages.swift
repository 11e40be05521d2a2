import ControlClient
import ControlProtocol
import Model

/// A list of messages that the daemon gives a page at a time. Each is printed as it comes.
struct MessagePages<Message: Record> {
    let context: Context
    let start: Paging<Int>
    let fetch: (Client, Paging<Int>) throws -> Received<Page<Message>>

    /// `rows` gives the table's rows for one message. A terminal is told `whyEmpty` if there is none.
    func show(heading: [String], whyEmpty: String, rows: (Message) -> [[Cell]]) throws {
        if context.wantsJSON { return try printJSON() }
        let console = context.console
        var table = Table(heading: heading, inColour: console.usesColour)
        var isEmpty = true
        try forEachPage { messages in
            isEmpty = false
            try console.print(lines: table.lines(for: messages.flatMap { try rows($0.value) }))
        }
        if isEmpty, console.isTerminal { console.note(whyEmpty) }
    }

    private func forEachPage(_ body: ([Received<Message>]) throws -> Void) throws {
        let client = try context.connect()
        var paging = start
        while paging.hasMore {
            let messages = try paging.take(fetch(client, paging))
            if !messages.isEmpty { try body(messages) }
        }
    }

    private func printJSON() throws {
        let opening = "{\"messages\":["
        var hasBegun = false
        do {
            try forEachPage { messages in
                let items = messages.map(\.fields.json.text).joined(separator: ",")
                try context.console.write(Array(((hasBegun ? "," : opening) + items).utf8))
                hasBegun = true
            }
        } catch {
            // The list is left open, so that no script takes it for the whole.
            if hasBegun { try? context.console.print("") }
            throw error
        }
        try context.console.print((hasBegun ? "" : opening) + "]}")
    }
}
