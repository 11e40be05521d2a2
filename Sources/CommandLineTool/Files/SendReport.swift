import ControlClient
import ControlProtocol
import Linux
import Model

/// Tells the user of `send-file` how it goes.
struct SendReport {
    let progress: ProgressLine
    private let context: Context
    private let count: Int
    private let isQueueing: Bool
    private(set) var sent = 0
    private(set) var hasSeenOffer = false
    private var firstFailure: PeerError?
    private var lastPeerFailure: PeerError?
    /// What has been said of members that were left out, which is not said again for each path.
    private var noted: Set<String> = []

    init(of sources: [FileSource], isQueueing: Bool, in context: Context) {
        let sizes = sources.compactMap(\.size)
        let total = sizes.count == sources.count ? sizes.reduce(0) { $0 + Double($1) } : nil
        let title = sources.count == 1 ? sources[0].name.bytes.escaped : sources.count.counting("item")
        self.context = context
        self.isQueueing = isQueueing
        count = sources.count
        progress = ProgressLine(title: title, bytesEach: total)
    }

    mutating func follow(_ event: DaemonEvent) throws {
        guard case .transfer(let transfer) = try event.content else { return }
        progress.follow(transfer)
        guard event.type == .transferOffered, let offer = transfer.offer else { return }
        hasSeenOffer = true
        progress.erase()
        context.console.note(
            "\(transfer.peerLabel) must accept \(transfer.file.title): its user runs `peerctl accept \(offer)`,"
                + " with a folder after it to say where")
    }

    mutating func succeed(_ source: FileSource, _ result: JSONObject) throws {
        let reply: SendReply = try result.decoded()
        sent += 1
        progress.erase()
        noteLeftOut(in: result)
        for outcome in reply.results {
            guard let name = outcome.savedAs else { continue }
            context.console.note(
                "the disk of \(outcome.label) does not allow the name \(FilePath(source.name.bytes).quoted),"
                    + " so there it is \(FilePath(name).quoted)")
        }
        if context.wantsJSON {
            try ignoringReaderGone { try context.console.print(json: naming(source, in: result)) }
        } else if progress.isShown {
            for outcome in reply.results {
                let name = source.name.bytes.escaped
                context.console.printError(
                    outcome.status == .queued
                        ? "queued \(name) for \(outcome.label), as \(reply.id.printable)"
                        : "sent \(name) to \(outcome.label)")
            }
        }
    }

    /// A failure that `isAboutPeer` is the same for every path, and is said once.
    mutating func fail(_ source: FileSource, _ failure: CallFailure, isAboutPeer: Bool = false) {
        firstFailure = firstFailure ?? failure.error
        progress.erase()
        noteLeftOut(in: failure.details)
        let console = context.console
        if context.wantsJSON {
            let named = CallFailure(failure.error, details: naming(source, in: failure.details))
            try? console.print(json: ["error": named])
        }
        for line in Recipients.outcomeLines(for: failure) { console.printError(line) }
        guard isAboutPeer else {
            return console.note((count > 1 ? "\(source.path.quoted): " : "") + failure.error.message)
        }
        if lastPeerFailure != failure.error {
            console.note((isQueueing ? failure : failure.suggestingQueue).error.message)
        }
        lastPeerFailure = failure.error
    }

    func conclude(untried: Int) throws {
        guard let firstFailure else { return }
        if count > 1 {
            context.console.note("sent \(sent) of \(count)" + (untried > 0 ? "; \(untried) not tried" : ""))
        }
        throw AlreadyReported(status: ExitStatus(firstFailure.name))
    }

    private mutating func noteLeftOut(in result: JSONObject) {
        for sentence in Recipients.leftOut(in: result) where noted.insert(sentence).inserted {
            context.console.note(sentence)
        }
    }

    private func naming(_ source: FileSource, in fields: JSONObject) -> JSONObject {
        var fields = fields
        fields.appendBytes(source.path.bytes, as: "path")
        return fields
    }
}
