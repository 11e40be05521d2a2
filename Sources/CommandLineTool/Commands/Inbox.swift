import ControlProtocol
import Linux
import Model
import PeerClient

private let limit = Option(name: "limit", value: ("N", .number), summary: "Stop after N messages")
private let topic = Option.topicFilter(.refused)

extension Command {
    static let inbox = Command(
        name: "inbox", usage: ["[--after SEQ] [--limit N] [--topic TOPIC] [--from PEER]"],
        summary: "Show stored messages, oldest first",
        details: "Reading them does not remove them.",
        options: [.after, limit, topic, .from],
        examples: ["peerctl inbox", "peerctl inbox --from alice --after 120 --json"],
        run: { try $0.wantsJSON ? printJSON($0) : printTable($0) })
}

private func forEachPage(_ context: Context, _ body: ([JSONObject]) throws -> Void) throws {
    let invocation = context.invocation
    let client = try context.connect()
    var after: Int? = invocation.value(of: .after)
    var remaining: Int? = invocation.value(of: limit)
    while remaining != 0 {
        let params: JSONObject = [
            "after": after, "limit": remaining, "topic": invocation[topic], "from": invocation[.from],
        ]
        let page = try client.call("message.list", params, patience: context.patience)
        let messages: [JSONObject] = try page.member("messages")
        if !messages.isEmpty { try body(messages) }
        remaining = remaining.map { max(0, $0 - messages.count) }
        guard try page.member("more") else { return }
        let next: Int = try page.member("next")
        guard next > after ?? 0 else { throw CallFailure.unreadable("its pages do not advance") }
        after = next
    }
}

private func printJSON(_ context: Context) throws {
    let opening = "{\"messages\":["
    var hasBegun = false
    do {
        try forEachPage(context) { messages in
            let items = messages.map(\.json.text).joined(separator: ",")
            try context.console.write(Array(((hasBegun ? "," : opening) + items).utf8))
            hasBegun = true
        }
    } catch {
        // The list is left open, so that no script takes it for the whole inbox.
        if hasBegun { try? context.console.print("") }
        throw error
    }
    try context.console.print((hasBegun ? "" : opening) + "]}")
}

private func printTable(_ context: Context) throws {
    let console = context.console
    var table = Table(
        heading: ["SEQ", "TIME", "FROM", "ID", "TRUST", "TOPIC", "MESSAGE"], inColour: console.usesColour)
    var isEmpty = true
    try forEachPage(context) { messages in
        isEmpty = false
        let rows = try messages.map { row(for: try $0.decoded(), onTerminal: console.isTerminal) }
        try console.print(lines: table.lines(for: rows))
    }
    guard isEmpty, console.isTerminal else { return }
    let isFiltered = context.invocation.command.options.contains(where: context.invocation.has)
    console.note(isFiltered ? "no messages match" : "the inbox is empty")
}

private func row(for message: ReceivedMessage, onTerminal: Bool) -> [Cell] {
    [
        Cell(orDash: message.seq.map(String.init)), Cell(message.time.local, .dim),
        Cell(orDash: message.name),
        Cell(message.from.short), Cell(trusted: message.trusted), Cell(orDash: message.topic),
        Cell(BodyPreview.text(of: message.body, onTerminal: onTerminal)),
    ]
}
