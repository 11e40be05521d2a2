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
            var newest: Int? = invocation.value(of: last)
            let most = [newest, invocation.value(of: limit)].compactMap { $0 }.min()
            try MessagePages(
                context: context, start: Paging(after: invocation.value(of: .after) ?? 0, limit: most)
            ) { client, paging in
                try client.call(Methods.messageList) {
                    $0.after = paging.after
                    $0.limit = paging.limit
                    $0.last = newest.take()
                    $0.topics = invocation.value(of: topic) ?? []
                    $0.from = invocation.value(of: .from)
                }
            }.show(
                heading: ["SEQ", "TIME", "FROM", "ID", "TRUST", "TOPIC", "MESSAGE"],
                whyEmpty: isFiltered ? "no messages match" : "the inbox is empty"
            ) { [row(for: $0, onTerminal: context.console.isTerminal)] }
        })
}

private func row(for message: ReceivedMessage, onTerminal: Bool) -> [Cell] {
    [
        Cell(orDash: message.seq.map(String.init)), Cell(message.time.local, .dim),
        Cell(orDash: message.name),
        Cell(message.from.short), Cell(trusted: message.trusted), Cell(orDash: message.topic),
        Cell(BodyPreview.text(of: message, onTerminal: onTerminal)),
    ]
}
