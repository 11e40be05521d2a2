import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `receive`: moves each file that the daemon lists.
final class Receiver {
    /// How soon a file that another command holds is looked at again, in case that one fails.
    private static let retryInterval = Duration.seconds(1)

    private let context: Context
    private let client: Client
    private let destination: Destination
    private var moved = 0
    private var failed: Set<FilePath> = []
    private var sawHeldFile = false

    init(into path: FilePath, in context: Context) throws {
        (self.context, client) = (context, try context.connect())
        destination = try Destination(path, client: client, in: context)
    }

    /// With `isWaiting`, it does not return until it has moved something.
    func run(isWaiting: Bool) throws {
        let deadline = context.deadlineFromNow()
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
        if !isWaiting, !context.wantsJSON { try mentionOffers() }
    }

    private func mentionOffers() throws {
        let pending = try client.call("pending.list", patience: context.patience).member(
            "pending", as: [JSONObject].self)
        let offers = try pending.count { try PendingItem($0).file != nil }
        guard offers > 0 else { return }
        context.console.note(
            "\(offers.counting("file")) from guests must be accepted first; see `peerctl pending`")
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
        try context.console.note(event: event)
    }
}
