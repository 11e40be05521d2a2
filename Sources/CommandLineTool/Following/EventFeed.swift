import ControlClient
import ControlProtocol
import Linux
import Model

/// A subscription that keeps its place among the stored messages, across restarts of the daemon.
/// It reads only when asked for an event, so a slow reader leaves the backlog with the daemon.
final class EventFeed {
    /// Acknowledgements on their way at once: enough to share a sync, and few enough for the socket to
    /// take them all, so that the daemon has them even if we are killed.
    private static let maxUnconfirmed = 128

    /// So that a flood of changes cannot keep a command from ever running.
    private static let longestCatchUp = Duration.seconds(1)

    /// Whether all the values that have come are read before one is given.
    var skipsToNewest = false

    private let context: Context
    private let parameters: SubscribeParameters
    private var daemon: LastingClient?
    private var daemonID: PeerID?
    /// Every stored message up to this one has been dealt with. Nil while only the cursor knows.
    private var position: Int?
    /// A connection of its own, because replies on the other would wait behind the backlog.
    private var acknowledgements: Client?
    private var unconfirmed = 0
    private var values: ValueTracker?

    /// `values` is for a subscription that has them.
    init(_ parameters: SubscribeParameters, values: ValueTracker?, in context: Context) throws {
        self.values = values
        self.context = context
        self.parameters = parameters
        position = parameters.after
        daemon = try LastingClient(
            context, setUp: { [weak self] in try self?.subscribe(on: $0) },
            onLoss: { [weak self] in self?.acknowledgements = nil })
    }

    /// Whether a cursor stands before this event until `finish`.
    func keeps(_ event: DaemonEvent) -> Bool { parameters.cursor != nil && event.header.seq != nil }

    func next(until deadline: Instant?, orFor other: Poll.Interest?) throws -> Client.Activity {
        if skipsToNewest, values != nil {
            let end = SystemClock.now + Self.longestCatchUp
            catchingUp: while SystemClock.now < end {
                switch try receive(until: .zero, orFor: other) {
                case nil: continue
                case .timedOut?: break catchingUp
                case let activity?: return activity
                }
            }
        }
        if let event = try values?.next() { return .event(event) }
        return try receive(until: deadline, orFor: other) ?? .timedOut
    }

    /// Nil for an event that has gone to `values`.
    private func receive(until deadline: Instant?, orFor other: Poll.Interest?) throws -> Client.Activity? {
        let activity = try daemon?.next(until: deadline, orForAny: [other]) ?? .timedOut
        guard case .event(let event) = activity, values != nil else { return activity }
        if event.type == .gap {
            do { try dropValuesThatWent() } catch { try daemon?.survive(error) }
        }
        return try values?.take(event) == true ? nil : activity
    }

    /// The list comes on a connection of its own, because on the other it would wait behind the backlog.
    private func dropValuesThatWent() throws(CallFailure) {
        let identity = { (value: ValueSummary, _: JSONObject) in value.identity }
        let present = try context.connect().listValues(keeping: identity) {
            $0.keys = parameters.topics
            $0.allowsGuests = parameters.allowsGuests
        }
        values?.dropAll(but: Set(present))
    }

    /// Moves past the event. The cursor follows, but only `settle` waits for that.
    /// A gap moves nothing: messages within its range may have survived, and come after it.
    func finish(_ event: DaemonEvent) throws {
        guard let seq = event.header.seq else { return }
        position = seq
        acknowledge()
        try collectConfirmations(leaving: Self.maxUnconfirmed - 1)
    }

    /// Waits until the cursor is on disk. False if the daemon has gone first.
    @discardableResult
    func settle() throws -> Bool {
        try collectConfirmations(leaving: 0)
        return unconfirmed == 0
    }

    private func subscribe(on client: Client) throws {
        let status = try client.call(Methods.daemonStatus).value
        let last = status.inbox.lastSeq
        if let old = position, old > last {
            // Another identity's inbox is all new to us. One restored from a backup holds nothing new.
            position = daemonID == nil || daemonID == status.id ? last : 0
            if daemonID != nil {
                context.console.note("the inbox was replaced; it ends at \(last), not \(old)")
            }
        }
        if parameters.cursor == nil { position = position ?? last }
        let isBack = daemonID != nil
        daemonID = status.id
        try client.call(Methods.eventSubscribe, parameters) { $0.after = position }
        if isBack, values != nil { try dropValuesThatWent() }
        guard parameters.cursor != nil else { return }
        acknowledgements = try context.connect()
        let wasLost = unconfirmed > 0
        unconfirmed = 0
        if wasLost { acknowledge() }
    }

    private func acknowledge() {
        guard let cursor = parameters.cursor, let position else { return }
        unconfirmed += 1
        acknowledgements?.submit(
            Call(Methods.cursorAck) {
                $0.name = cursor
                $0.seq = position
            })
    }

    private func collectConfirmations(leaving allowed: Int) throws(CallFailure) {
        do throws(CallFailure) {
            while unconfirmed > 0, let client = acknowledgements {
                let mustWait = unconfirmed > allowed
                switch try client.next(until: mustWait ? SystemClock.now + Client.usualReplyTimeout : .zero) {
                case .reply(_, let outcome):
                    _ = try outcome.get()
                    unconfirmed -= 1
                case .timedOut where mustWait: throw client.silence(lasting: Client.usualReplyTimeout)
                case .timedOut: return
                case .event, .otherReady: break
                }
            }
        } catch {
            try daemon?.survive(error)
        }
    }
}

extension Client {
    func subscribe(to types: [EventType]) throws(CallFailure) {
        try call(Methods.eventSubscribe) { $0.types = types.map(\.rawValue) }
    }
}
