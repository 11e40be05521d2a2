import ControlClient
import ControlProtocol
import Linux
import Model

private let limit = Option(name: "limit", value: ("N", .number), summary: "Stop after N messages")
private let last = Option(name: "last", value: ("N", .number), summary: "Only the newest N that match")
private let topic = Option.topicFilter(.refused)

extension Command {
    static let inbox = Command(
        name: "inbox", usage: ["[--after SEQ] [--last N] [--limit N] [--topic TOPIC] [--from PEER]"],
        summary: "Show stored messages, oldest first",
        details: "Reading them does not remove them.",
        options: [.after, last, limit, topic, .from],
        examples: ["peerctl inbox --last 10", "peerctl inbox --from alice --after 120 --json"],
        run: { context in
            let invocation = context.invocation
            let isFiltered = invocation.command.options.contains(where: invocation.has)
            try MessagePages(
                context: context, method: "message.list",
                filters: ["topic": invocation[topic], "from": invocation[.from]],
                after: invocation.value(of: .after), limit: invocation.value(of: limit),
                last: invocation.value(of: last)
            ).show(
                heading: ["SEQ", "TIME", "FROM", "ID", "TRUST", "TOPIC", "MESSAGE"],
                whyEmpty: isFiltered ? "no messages match" : "the inbox is empty"
            ) { [try row(for: $0, onTerminal: context.console.isTerminal)] }
        })
}

private func row(for fields: JSONObject, onTerminal: Bool) throws -> [Cell] {
    let message: ReceivedMessage = try fields.decoded()
    return [
        Cell(orDash: message.seq.map(String.init)), Cell(message.time.local, .dim),
        Cell(orDash: message.name),
        Cell(message.from.short), Cell(trusted: message.trusted), Cell(orDash: message.topic),
        Cell(BodyPreview.text(of: message, onTerminal: onTerminal)),
    ]
}
