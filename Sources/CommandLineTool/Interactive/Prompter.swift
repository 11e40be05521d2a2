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
    private var waiting: [Pending] = []
    private var asked: Pending?
    private var pauseEnds: Instant?
    private var answers = 0

    init(_ context: Context) throws {
        self.context = context
        client = try context.connect()
        questioner = Questioner(context.console)
    }

    func run(answering wanted: Int?) throws {
        let deadline = context.deadlineFromNow()
        try client.subscribe(to: [
            .invitation, .invitationEnded, .transferOffered, .transferStarted, .transferFinished, .gap,
        ])
        if questioner.isOnTerminal { context.console.printError("Waiting for invitations; Ctrl-D ends.") }
        defer { questioner.drop() }
        while answers != wanted {
            if deadline.hasPassed { throw context.timedOut() }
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
        let outcome = answer == .yes ? "accepted" : "declined"
        let result: JSONObject
        do {
            result = try client.call(answer == .yes ? Methods.pendingAccept : Methods.pendingDecline) {
                $0.id = item.id
            }.fields
        } catch {
            guard error.error.name == .notFound else { throw error }
            return context.console.printError("Too late: \(item.title) no longer waits.")
        }
        answers += 1
        try ignoringReaderGone {
            try context.show(result.appending(["outcome": outcome])) { ["\(outcome) \(item.title)"] }
        }
    }

    private func follow(_ event: DaemonEvent) throws {
        var fate = "no longer waits"
        switch try event.content {
        case .invitation(let item) where item.invitation?.isPending == true:
            let index = waiting.firstIndex { $0.id == item.id }
            if let index { waiting[index] = item } else { waiting.append(item) }
            fate = "has changed"
        case .invitationEnded(let item):
            waiting.removeAll { $0.id == item.id }
            if let end = item.outcome {
                fate = end == .withdrawn ? "was withdrawn" : "was \(end.rawValue) elsewhere"
            }
        case .transfer(let transfer) where transfer.isIncoming:
            if event.type != .transferOffered {
                waiting.removeAll { $0.id == transfer.id }
            } else if !waiting.contains(where: { $0.id == transfer.id }) {
                waiting.append(Pending(offer: transfer))
            }
        case .gap: waiting = try client.call(Methods.pendingList).value.pending
        default: break
        }
        guard let item = asked, !waiting.contains(where: item.asksTheSame) else { return }
        asked = nil
        questioner.drop()
        context.console.printError("Never mind: \(item.title) \(fate).")
        if questioner.isOnTerminal { pauseEnds = SystemClock.now + Self.pause }
    }
}

extension Pending {
    fileprivate init(offer: TransferSummary) {
        self.init()
        id = offer.id
        kind = .file
        from = offer.peer
        name = offer.peerName
        file = offer.file
    }

    /// Whether an answer to the question about one would do for the other.
    fileprivate func asksTheSame(as other: Pending) -> Bool {
        id == other.id && from == other.from && title == other.title && context == other.context
    }
}
