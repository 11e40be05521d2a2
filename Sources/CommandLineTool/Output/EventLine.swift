import ControlClient
import ControlProtocol
import Linux
import Model

/// An event, on one line for people.
struct EventLine {
    let event: DaemonEvent
    let cells: [Cell]

    init(_ event: DaemonEvent, onTerminal: Bool) throws(CallFailure) {
        self.event = event
        switch try event.content {
        case .message(let message):
            let sender = message.from.label(name: message.name) + (message.trusted ? "" : ", a guest")
            let topic = message.topic.isEmpty ? "" : ", on \(message.topic)"
            let body = BodyPreview.text(of: message, onTerminal: onTerminal)
            cells = [Cell("\(sender)\(topic):", .bold), Cell(body)]
        case .peer(let peer) where event.type == .peerState:
            cells = [Cell(peer.label), Cell(state: peer.state)]
        case .peer(let peer) where event.type == .peerLost: cells = [Cell(peer.label), Cell("lost")]
        case .peer(let peer):
            let info = peer.info.pairs.map { Cell($0.text, .dim) }
            cells = [Cell(peer.label), Cell(event.type == .peerFound ? "found" : "changed")] + info
        case .invitation(let item):
            let state = item.invitation?.isPending == true ? "waits as \(item.id)" : "was admitted"
            let context = BodyPreview.text(of: item.context, onTerminal: onTerminal)
            let summary = "\(item.sender) invites us, and \(state)"
            cells = context.isEmpty ? [Cell(summary, .bold)] : [Cell(summary + ":", .bold), Cell(context)]
        case .invitationEnded(let item):
            cells = [Cell(item.title), Cell("was"), Cell(orDash: item.outcome?.rawValue)]
        case .pairing(let request):
            let label = request.from.label(name: request.name ?? "")
            cells = [
                Cell("\(label) wants to pair:", .bold), Cell("run `sudo peerctl pair \(request.from.short)`"),
            ]
        case .transfer(let transfer): cells = transfer.cells(for: event.type)
        case .value(let value):
            let body = BodyPreview.text(of: value.body, onTerminal: onTerminal)
            cells = [
                Cell("\(value.writer) \(value.isHeld ? "holds" : "set") \(value.key):", .bold), Cell(body),
            ]
        case .valueGone(let value):
            cells = [
                Cell("\(value.writer) \(value.isHeld ? "no longer holds" : "unset") \(value.key)", .bold)
            ]
        case .warning(let warning): cells = [Cell("warning:", .yellow), Cell(warning.message)]
        case .gap(let gap): cells = [Cell("gap:", .yellow), Cell(Self.describe(gap))]
        default: cells = [Cell(event.header.type), Cell(event.fields.json.text)]
        }
    }

    func text(inColour: Bool) -> String {
        cells.map { $0.rendered(inColour: inColour) }.joined(separator: " ")
    }

    func timedText(inColour: Bool) -> String {
        let time = (try? EventSubject(event: event.fields))?.time ?? SystemClock.timestamp
        return Cell(time.local, .dim).rendered(inColour: inColour) + "  " + text(inColour: inColour)
    }

    private static func describe(_ gap: Gap) -> String {
        guard let first = gap.firstSeq, let last = gap.lastSeq else {
            return "missed \(gap.missed.counting("event"))"
        }
        return "missed \(gap.missed.counting("message")) (\(first) to \(last)), dropped from the inbox unread"
    }
}

extension Console {
    func note(event: DaemonEvent) throws(CallFailure) {
        note(try EventLine(event, onTerminal: true).text(inColour: false))
    }
}
