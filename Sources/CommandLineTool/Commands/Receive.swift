import ControlClient
import ControlProtocol
import Linux
import Model

private let folder = Argument(
    name: "DIR", kind: .anyPath, count: .optional, summary: "Made if it is missing (default: this folder)")
private let waits = Option(name: "wait", summary: "If nothing has arrived, wait until something does")

extension Command {
    static let receive = Command(
        name: "receive", usage: ["[DIR] [--wait]"], summary: "Move the files that have arrived into a folder",
        details: "It prints each one's new path. They become yours, and a name that is taken gets a number."
            + " If --timeout passes while it waits, it exits 5.",
        arguments: [folder], options: [waits],
        examples: ["peerctl receive", "peerctl receive ~/Downloads --wait --timeout 5m"],
        run: { try Receiver($0).run() })
}

private final class Receiver {
    /// How soon a file that another command holds is looked at again, in case that one fails.
    private static let retryInterval = Duration.seconds(1)

    private let context: Context
    private let client: Client
    private let destination: Destination
    private var moved = 0
    private var failed: Set<FilePath> = []
    private var sawHeldFile = false

    init(_ context: Context) throws {
        (self.context, client) = (context, try context.connect())
        let path = FilePath(context.invocation.words(of: folder).first ?? [])
        destination = try Destination(path, client: client, in: context)
    }

    func run() throws {
        let deadline = context.timeout.map { SystemClock.now + $0 }
        let isWaiting = context.invocation.has(waits)
        if isWaiting {
            let types = ["transfer.offered", "transfer.finished", "gap"]
            _ = try client.call("event.subscribe", ["types": types], patience: context.patience)
        }
        while true {
            while try takePage() {}
            guard failed.isEmpty else { throw AlreadyReported(status: .failed) }
            guard isWaiting, moved == 0 else { break }
            try awaitNews(until: deadline)
        }
        if moved == 0, context.console.isTerminal { context.console.note("no files have arrived") }
    }

    /// True if there may be more.
    private func takePage() throws -> Bool {
        let page = try client.call("file.list", patience: context.patience)
        let before = moved
        sawHeldFile = false
        for file in try page.member("files", as: [JSONObject].self) {
            let path = FilePath(try file.bytesIfPresent("file") ?? [])
            guard !failed.contains(path) else { continue }
            do {
                let name: String = try file.memberIfPresent("peer_name") ?? ""
                switch try destination.take(path, from: file.member("from"), named: name) {
                case .moved: moved += 1
                case .heldByAnother: sawHeldFile = true
                case .gone: break
                }
            } catch let error as SystemError {
                failed.insert(path)
                let problem = PeerError(.systemError, "\(path.quoted) stays where it is: \(error)")
                if context.wantsJSON { try context.console.print(json: ["error": CallFailure(problem)]) }
                context.console.note(problem.message)
            }
        }
        return try page.member("more") && moved > before
    }

    private func awaitNews(until deadline: Instant?) throws {
        if let deadline, SystemClock.now >= deadline {
            throw PeerError(.timeout, "no file arrived in \(context.patience.spoken)")
        }
        let retry = sawHeldFile ? SystemClock.now + Self.retryInterval : nil
        guard case .event(let event) = try client.next(until: .earliest(deadline, retry)),
            event["direction"] == .string("receive"), event["state"] != .string("finished")
        else { return }
        context.console.note(try EventLine(event, onTerminal: true).text(inColour: false))
    }
}
