import ControlClient
import ControlProtocol
import Linux
import Model

private let room = Option(name: "room", value: ("NAME", .topic), summary: "Use the topic chat/NAME, not chat")
private let history = Option(
    name: "history", value: ("N", .number), summary: "Start with the last N lines received (default: 20)")
private let trusted = Option(name: "trusted", summary: "Leave guests out")

extension Command {
    static let chat = Command(
        name: "chat", usage: ["[--room NAME] [--history N] [--trusted]"],
        summary: "Talk with every connected peer",
        details: "On a terminal, /who lists who is here, and /quit or Ctrl-D leaves. Otherwise it sends each "
            + "line of standard input, until that ends. It fails if any line did not reach everyone. "
            + "--timeout is each line's.",
        options: [room, history, trusted],
        examples: ["peerctl chat", "peerctl chat --room ops --trusted"],
        check: { _ = try topic(of: $0) },
        run: { context in
            let invocation = context.invocation
            let console = context.console
            let session = try ChatSession(
                context, topic: topic(of: invocation), history: invocation.value(of: history) ?? 20,
                isTrustedOnly: invocation.has(trusted),
                show: { line in try ignoringReaderGone { try print(line, in: context) } })
            if console.input.isTerminal, console.isTerminal, Screen.isPossible, !context.wantsJSON {
                try converse(in: session, on: console)
            } else {
                try relayLines(to: session, from: console)
            }
            try session.finish()
        })
}

private func topic(of invocation: Invocation) throws -> Topic {
    try Topic(invocation.value(of: room).map { (name: String) in "chat/" + name } ?? "chat")
}

/// For when no input line has to be kept whole. Our own lines are not repeated.
private func print(_ line: ChatLine, in context: Context) throws {
    switch line {
    case .said: break
    case .trouble(let text): context.console.note(text)
    case .notice(let text) where context.wantsJSON: context.console.note(text)
    case .heard(let message) where context.wantsJSON: try context.console.print(json: message.fields)
    case .heard, .notice: try context.console.print(line.text(on: context.console))
    }
}

private func relayLines(to session: ChatSession, from console: Console) throws {
    var input = InputLines(of: console, limit: Limits.guestMessageBytes)
    while true {
        while session.hasRoom, let line = input.next() {
            guard case .text(let text) = line else {
                let limit = ByteCount.spoken(Limits.guestMessageBytes)
                try session.refuse(
                    Array("…".utf8), PeerError(.tooLarge, "it passes the limit of \(limit) a line"))
                continue
            }
            if !text.isEmpty { try session.say(Array(text)) }
        }
        if input.hasEnded, session.hasRoom { return }
        let activity = try session.client.next(
            until: nil, orFor: session.hasRoom ? .readable(console.input) : nil)
        if case .otherReady = activity { try input.read() } else { try session.follow(activity) }
    }
}

/// The input line keeps to the last row. Other lines take its place, and it is drawn again below them.
private func converse(in session: ChatSession, on console: Console) throws {
    try session.show(.notice("/who lists who is here; /quit or Ctrl-D leaves"))
    let screen = try Screen(Terminal(console.input), output: console.output, leaving: Control.eraseRow)
    let showPlainly = session.show
    defer {
        screen.giveBack()
        session.show = showPlainly
    }
    session.show = { try screen.write(Control.eraseRow + $0.text(on: console) + "\n") }
    var editor = LineEditor()
    while true {
        switch try screen.next(from: session.client) {
        case .daemon(let activity): try session.follow(activity)
        case .timeToDraw:
            let prompt = editor.isFull ? "full> " : "> "
            let view = editor.view(width: screen.size.columns - 1 - prompt.count)
            try screen.write(
                Control.eraseRow + prompt + view.text + Control.move(column: prompt.count + view.cursor))
        case .keys(let keys):
            for key in keys {
                guard key == .enter || key == .endOfInput && editor.text.isEmpty else {
                    editor.press(key)
                    continue
                }
                switch key == .enter ? editor.text.trimmed : "/quit" {
                case "": break
                case "/who": try session.showAttendance()
                case "/quit":
                    if session.awaitsReceipts { try session.show(.notice("waiting for the last receipts")) }
                    return
                default: try session.say(Array(editor.text.utf8))
                }
                editor = LineEditor()
            }
        }
    }
}
