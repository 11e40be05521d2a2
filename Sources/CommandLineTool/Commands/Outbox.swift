import ControlClient
import ControlProtocol
import Linux
import Model

private let item = Argument(
    name: "ID", kind: .text, summary: "From the first column of `peerctl transfers` or `peerctl outbox`")

extension Command {
    static let outbox = Command(
        name: "outbox", summary: "Show queued messages, and whom each waits for",
        examples: ["peerctl outbox"],
        run: { context in
            try MessagePages(context: context, start: Paging(after: 0)) { client, paging in
                try client.call(Methods.outboxList) { $0.after = paging.after }
            }.show(
                heading: ["ID", "TIME", "TO", "TOPIC", "SIZE", "TTL", "STATE"],
                whyEmpty: "the outbox is empty", rows: rows)
        })

    static let cancel = Command(
        name: "cancel", usage: ["ID"], summary: "Stop a file transfer, or take a message out of the outbox",
        details: "Peers that already have it keep it.",
        arguments: [item],
        examples: ["peerctl cancel $id"],
        run: { try cancelItem($0.invocation.text(of: item), in: $0) })
}

private func cancelItem(_ id: String, in context: Context) throws {
    do {
        return try context.show(context.call(Methods.transferCancel) { $0.id = id })
    } catch let failure as CallFailure where failure.error.name == .notFound {}
    do {
        let result = try context.call(Methods.outboxCancel) { $0.id = id }
        if try result.value.mayHaveArrived {
            context.console.note("it will not be sent again, but a copy may have arrived already")
        }
        try context.show(result)
    } catch let failure as CallFailure where failure.error.name == .notFound {
        throw PeerError(.notFound, "no transfer under way and nothing in the outbox has the ID \(id.quoted)")
    }
}

/// One for each recipient that has yet to get it.
private func rows(for message: QueuedMessage) -> [[Cell]] {
    message.to.map { recipient in
        [
            Cell(message.id), Cell(message.time.local, .dim),
            Cell(recipient.peer.label(name: recipient.name)),
            Cell(orDash: message.topic), Cell(String(message.size)), Cell(ttl: message.ttl),
            recipient.error.map { Cell($0.message, .yellow) } ?? Cell("waiting"),
        ]
    }
}
