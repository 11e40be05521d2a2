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
            try MessagePages(context: context, method: "outbox.list").show(
                heading: ["ID", "TIME", "TO", "TOPIC", "SIZE", "TTL", "STATE"],
                whyEmpty: "the outbox is empty",
                rows: rows)
        })

    static let cancel = Command(
        name: "cancel", usage: ["ID"], summary: "Stop a file transfer, or take a message out of the outbox",
        details: "Peers that already have it keep it.",
        arguments: [item],
        examples: ["peerctl cancel $id"],
        run: { context in
            let result = try cancelItem(context.invocation[item] ?? "", in: context)
            if result["may_have_arrived"] == .bool(true) {
                context.console.note("it will not be sent again, but a copy may have arrived already")
            }
            try context.show(result)
        })
}

private func cancelItem(_ id: String, in context: Context) throws(CallFailure) -> JSONObject {
    for method in ["transfer.cancel", "outbox.cancel"] {
        do { return try context.call(method, ["id": id]) } catch {
            guard error.error.name == .notFound else { throw error }
        }
    }
    throw CallFailure(
        PeerError(.notFound, "no transfer under way and nothing in the outbox has the ID \(id.quoted)"))
}

/// One for each recipient that has yet to get it.
private func rows(for message: JSONObject) throws -> [[Cell]] {
    let ttl: Duration? = try message.memberIfPresent("ttl")
    return try message.member("to", as: [JSONObject].self).map { recipient in
        let error: PeerError? = try recipient.memberIfPresent("error")
        return try [
            Cell(message.member("id")), Cell(message.member("time", as: Timestamp.self).local, .dim),
            Cell(recipient.member("peer", as: PeerID.self).label(name: recipient.member("name"))),
            Cell(orDash: message.member("topic")), Cell(String(message.member("size", as: Int.self))),
            Cell(orDash: ttl.map { "\(Int($0.inSeconds.rounded(.up)))s" }),
            error.map { Cell($0.message, .yellow) } ?? Cell("waiting"),
        ]
    }
}
