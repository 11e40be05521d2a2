import ControlClient
import ControlProtocol
import Model

/// A list of messages that the daemon gives a page at a time. Each is printed as it comes.
struct MessagePages {
    let context: Context
    let method: String
    var filters: JSONObject = [:]
    var after: Int?
    var limit: Int?
    /// Starts so many messages before the end.
    var last: Int?

    /// `rows` gives the table's rows for one message. A terminal is told `whyEmpty` if there is none.
    func show(heading: [String], whyEmpty: String, rows: (JSONObject) throws -> [[Cell]]) throws {
        if context.wantsJSON { return try printJSON() }
        let console = context.console
        var table = Table(heading: heading, inColour: console.usesColour)
        var isEmpty = true
        try forEachPage { messages in
            isEmpty = false
            try console.print(lines: table.lines(for: messages.flatMap(rows)))
        }
        if isEmpty, console.isTerminal { console.note(whyEmpty) }
    }

    private func forEachPage(_ body: ([JSONObject]) throws -> Void) throws {
        let client = try context.connect()
        var (after, last, remaining) = (after, last, [limit, last].compactMap { $0 }.min())
        while remaining != 0 {
            var params = filters.appending(["after": after, "limit": remaining])
            if let last = last.take() { params.append("last", last.json) }
            let page = try client.call(method, params, patience: context.patience)
            let messages: [JSONObject] = try page.member("messages")
            if !messages.isEmpty { try body(messages) }
            remaining = remaining.map { max(0, $0 - messages.count) }
            guard let next = try page.nextPage(after: after ?? 0) else { return }
            after = next
        }
    }

    private func printJSON() throws {
        let opening = "{\"messages\":["
        var hasBegun = false
        do {
            try forEachPage { messages in
                let items = messages.map(\.json.text).joined(separator: ",")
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

extension JSONObject {
    /// Where the page after this one starts; nil if there is none. This one started at `position`.
    func nextPage(after position: Int) throws(CallFailure) -> Int? {
        guard try member("more") else { return nil }
        let next: Int = try member("next")
        guard next > position else { throw .unreadable("its pages do not advance") }
        return next
    }
}
