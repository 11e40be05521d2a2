import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `prompt`: asks about one waiting item at a time, and follows what becomes of the others.
final class Prompter {
    /// After a question is dropped, so that an answer meant for it does not land on the next.
    private static let pause = Duration.seconds(1)

    private let context: Context
    private let client: Client
    private let questioner: Questioner
    /// Oldest first. The daemon bounds how many wait.
    private var waiting: [PendingItem] = []
    private var asked: PendingItem?
    private var pauseEnds: Instant?
    private var answers = 0

    init(_ context: Context) throws {
        self.context = context
        client = try context.connect()
        questioner = Questioner(context.console)
    }

    func run(answering wanted: Int?) throws {
        let deadline = context.deadlineFromNow()
        let types = ["invitation*", "transfer.offered", "transfer.started", "transfer.finished", "gap"]
        _ = try client.call("event.subscribe", ["types": types], patience: context.patience)
        if questioner.isOnTerminal { context.console.printError("Waiting for invitations; Ctrl-D ends.") }
        defer { questioner.drop() }
        while answers != wanted {
            if let deadline, SystemClock.now >= deadline {
                throw context.timedOut()
            }
            askIfDue()
            if let answer = try questioner.takeAnswer() {
                guard answer != .endOfInput else { return }
                try pass(on: answer)
                continue
            }
            switch try client.next(until: .earliest(deadline, pauseEnds), orFor: questioner.interest) {
            case .event(let event): try follow(event)
            case .otherReady: try questioner.read()
            case .reply, .timedOut: break
            }
        }
    }

    private func askIfDue() {
        if let pauseEnds, SystemClock.now < pauseEnds { return }
        pauseEnds = nil
        guard asked == nil, let item = waiting.first else { return }
        asked = item
        let heading = item.file == nil ? "Invitation" : "Offer"
        var lines = "\(heading) from \(item.name.printable)\n  ID:      \(item.from)\n"
        if let file = item.file { lines += "  File:    \(file.title)\n" }
        if !item.context.isEmpty {
            lines += "  Context: \(BodyPreview.text(of: item.context, onTerminal: true))\n"
        }
        // The question names the sender again, since a long context could scroll the heading away.
        questioner.ask("Accept \(item.file == nil ? "" : "the file from ")\(item.sender)?", after: lines)
    }

    private func pass(on answer: Questioner.Answer) throws {
        guard let item = asked else { return }
        asked = nil
        waiting.removeAll { $0.id == item.id }
        let (method, outcome) =
            answer == .yes ? ("pending.accept", "accepted") : ("pending.decline", "declined")
        let result: JSONObject
        do {
            result = try client.call(method, ["id": item.id], patience: context.patience)
        } catch {
            guard error.error.name == .notFound else { throw error }
            return context.console.printError("Too late: \(item.title) no longer waits.")
        }
        answers += 1
        do {
            try context.show(result.appending(["outcome": outcome])) { ["\(outcome) \(item.title)"] }
        } catch is Console.ReaderGone {
            // That is no reason to leave the remaining answers unused, and exit 0.
        }
    }

    private func follow(_ event: JSONObject) throws {
        var fate = "no longer waits"
        switch try event.member("type", as: String.self) {
        case "invitation" where try event.member("pending"):
            let item = try PendingItem(event)
            let index = waiting.firstIndex { $0.id == item.id }
            if let index { waiting[index] = item } else { waiting.append(item) }
            fate = "has changed"
        case "invitation.ended":
            let id: String = try event.member("id")
            waiting.removeAll { $0.id == id }
            let outcome = try event.member("outcome", as: String.self).printable
            fate = outcome == "withdrawn" ? "was withdrawn" : "was \(outcome) elsewhere"
        case let type where type.hasPrefix("transfer."):
            let transfer = try Transfer(event)
            guard transfer.isIncoming else { return }
            if type != "transfer.offered" {
                waiting.removeAll { $0.id == transfer.id }
            } else if !waiting.contains(where: { $0.id == transfer.id }) {
                waiting.append(PendingItem(offer: transfer))
            }
        case "gap":
            let list = try client.call("pending.list", patience: context.patience)
            waiting = try list.member("pending", as: [JSONObject].self).map(PendingItem.init)
        default: break
        }
        guard let item = asked, !waiting.contains(item) else { return }
        asked = nil
        questioner.drop()
        context.console.printError("Never mind: \(item.title) \(fate).")
        if questioner.isOnTerminal { pauseEnds = SystemClock.now + Self.pause }
    }
}
