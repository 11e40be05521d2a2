import ControlClient
import ControlProtocol
import Linux
import Model

/// One line of a chat, as it is shown.
enum ChatLine {
    case heard(Received<ReceivedMessage>)
    case said([UInt8])
    case notice(String)
    case trouble(String)

    /// A sender is bracketed and has its ID, so that no name can pass for a notice.
    func text(on console: Console) throws -> String {
        let now = SystemClock.timestamp
        var time = now
        let cells: [Cell]
        switch self {
        case .heard(let received):
            let message = try received.value
            time = message.time
            cells = [
                Cell("<\(message.from.label(name: message.name))>", .bold),
                Cell(BodyPreview.text(of: message.body, onTerminal: console.isTerminal)),
            ]
        case .said(let body): cells = [Cell("you:", .green), Cell(body.escaped)]
        case .notice(let text): cells = [Cell("* " + text, .dim)]
        case .trouble(let text): cells = [Cell("! " + text, .yellow)]
        }
        let minute = time.local.dropLast(":00".count)
        let isToday = minute.prefix(10) == now.local.prefix(10)
        return ([Cell(String(isToday ? minute.suffix(5) : minute), .dim)] + cells)
            .map { $0.rendered(inColour: console.usesColour) }.joined(separator: " ")
    }
}
