import ControlClient
import ControlProtocol
import Linux
import Model

/// The streams that share one control connection and one thread.
final class StreamSet {
    /// Each takes up to four descriptors, of the usual 1,024.
    static let capacity = 200

    private var streams: [CarriedStream] = []

    var count: Int { streams.count }

    func add(_ stream: CarriedStream) { streams.append(stream) }

    func loseDaemon() {
        for stream in streams { stream.fail(PeerError(.noDaemon, "the daemon went away")) }
    }

    /// Waits until there is something to do, does it, and returns an event that is not about these streams.
    func turn(
        until deadline: Instant?, orForAny others: [Poll.Interest?] = [],
        next: (Instant?, [Poll.Interest?]) throws -> Client.Activity
    ) throws -> DaemonEvent? {
        let wakeup = (streams.compactMap(\.deadline) + [deadline].compactMap { $0 }).min()
        var activity = try next(wakeup, streams.flatMap(\.interests) + others)
        // Busy streams must not keep the daemon from being heard.
        if case .otherReady = activity { activity = try next(.zero, []) }
        var unclaimed: DaemonEvent?
        switch activity {
        case .reply(let call, let outcome): for stream in streams { stream.handleReply(to: call, outcome) }
        case .event(let event) where event.type == .streamBroken:
            let broken: BrokenStream = try event.fields.decoded()
            streams.first { $0.id == broken.id }?.fail(broken.error, isDrained: broken.isDrained)
        case .event(let event): unclaimed = event
        case .otherReady, .timedOut: break
        }
        try advance()
        return unclaimed
    }

    /// Lets go of the streams that are over, with a note on each that failed.
    func sweep(noting console: Console) {
        for stream in streams where stream.isOver {
            if let failure = stream.failure { console.note("\(stream.title): \(failure.error.message)") }
        }
        streams.removeAll(where: \.isOver)
    }

    /// Carries the one stream of a command to its end. The daemon has `replyTimeout` to start it.
    func complete(
        _ stream: CarriedStream, on client: Client, replyTimeout: Duration,
        otherEvent: (DaemonEvent) -> Void = { _ in }
    ) throws {
        let deadline = SystemClock.now + replyTimeout
        while !stream.isOver {
            if stream.id == nil, SystemClock.now >= deadline { throw client.silence(lasting: replyTimeout) }
            do {
                let event = try turn(until: stream.id == nil ? deadline : nil) {
                    try client.next(until: $0, orForAny: $1)
                }
                if let event { otherEvent(event) }
            } catch {
                stream.fail(CallFailure(describing: error).error)
            }
        }
        if let failure = stream.failure { throw failure }
    }

    private func advance() throws(SystemError) {
        let interests = streams.map(\.interests)
        var ready = try Poll.wait(for: interests.flatMap { $0 }, until: .zero)[...]
        let now = SystemClock.now
        for (stream, own) in zip(streams, interests) {
            if ready.prefix(own.count).contains(true) || stream.deadline.map({ now >= $0 }) == true {
                stream.advance()
            }
            ready = ready.dropFirst(own.count)
        }
    }
}
