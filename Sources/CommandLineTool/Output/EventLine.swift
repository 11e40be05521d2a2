import ControlClient
import ControlProtocol
import Linux
import Model

/// An event, on one line for people.
struct EventLine {
    let time: Timestamp?
    let cells: [Cell]

    init(_ event: JSONObject, onTerminal: Bool) throws(CallFailure) {
        let type: String = try event.member("type")
        time = try? event.optional("time")
        switch type {
        case "message":
            let message: ReceivedMessage = try event.decoded()
            let sender = message.from.label(name: message.name) + (message.trusted ? "" : ", a guest")
            let topic = message.topic.isEmpty ? "" : ", on \(message.topic)"
            let body = BodyPreview.text(of: message, onTerminal: onTerminal)
            cells = [Cell("\(sender)\(topic):", .bold), Cell(body)]
        case "peer.found", "peer.changed", "peer.lost":
            let peer: PeerSummary = try event.member("peer")
            let info = type == "peer.lost" ? [] : peer.info.pairs.map { Cell($0.text, .dim) }
            cells = [Cell(peer.label), Cell(String(type.dropFirst("peer.".count)))] + info
        case "peer.state":
            let peer: PeerSummary = try event.member("peer")
            cells = [Cell(peer.label), Cell(state: peer.state)]
        case "invitation":
            let item = try PendingItem(event)
            let state = try event.member("pending") ? "waits as \(item.id)" : "was admitted"
            let context = BodyPreview.text(of: item.context, onTerminal: onTerminal)
            let summary = "\(item.sender) invites us, and \(state)"
            cells = context.isEmpty ? [Cell(summary, .bold)] : [Cell(summary + ":", .bold), Cell(context)]
        case "invitation.ended":
            cells = try [Cell(PendingItem(event).title), Cell("was"), Cell(event.member("outcome"))]
        case "pairing":
            let peer: PeerID = try event.member("from")
            let label = peer.label(name: try event.member("name"))
            cells = [Cell("\(label) wants to pair:", .bold), Cell("run `sudo peerctl pair \(peer.short)`")]
        case _ where type.hasPrefix("transfer."): cells = try Transfer(event).cells(for: type)
        case "warning": cells = [Cell("warning:", .yellow), Cell(try event.member("message"))]
        case "gap": cells = [Cell("gap:", .yellow), Cell(try Self.describe(gap: event))]
        default: cells = [Cell(type), Cell(event.json.text)]
        }
    }

    func text(inColour: Bool) -> String {
        cells.map { $0.rendered(inColour: inColour) }.joined(separator: " ")
    }

    func timedText(inColour: Bool) -> String {
        Cell((time ?? SystemClock.timestamp).local, .dim).rendered(inColour: inColour) + "  "
            + text(inColour: inColour)
    }

    private static func describe(gap: JSONObject) throws(CallFailure) -> String {
        let missed: Int = try gap.member("missed")
        guard let first: Int = try gap.memberIfPresent("first_seq"),
            let last: Int = try gap.memberIfPresent("last_seq")
        else { return "missed \(missed.counting("event"))" }
        return "missed \(missed.counting("message")) (\(first) to \(last)), dropped from the inbox unread"
    }
}

extension Console {
    func note(event: JSONObject) throws(CallFailure) {
        note(try EventLine(event, onTerminal: true).text(inColour: false))
    }
}
