import ControlProtocol
import Linux
import Model

/// A synchronous client of the control socket.
package final class Client {
    package enum Activity {
        case reply(id: Int, Result<JSONObject, CallFailure>)
        case event(DaemonEvent)
        /// The caller's own descriptor is ready.
        case otherReady
        case timedOut
    }

    /// How long the daemon may take over a call that waits for nothing.
    package static let usualReplyTimeout = Duration.seconds(30)
    /// How long past a call's own timeout the daemon may take to report it.
    package static let margin = Duration.seconds(4)
    private static let probeID = 0

    /// For a typed `call`. With nil, it waits for as long as the daemon shows signs of life.
    package var replyTimeout: Duration?
    private let path: String
    private var connection: Connection
    private var lastID = probeID
    private var earlyEvents = Queue<DaemonEvent>()

    package init(socket path: String, replyTimeout: Duration) throws(CallFailure) {
        self.path = path
        self.replyTimeout = replyTimeout
        connection = try Connection(path: path, deadline: SystemClock.now + replyTimeout)
    }

    /// No reply to a `submit` may be outstanding. Events that come meanwhile are kept for `next`.
    @discardableResult
    package func call<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, _ parameters: Parameters = Parameters(),
        fill: (inout Parameters) -> Void = { _ in }
    ) throws(CallFailure) -> Received<Reply> {
        Received(try call(Call(method, parameters, fill: fill), timeout: replyTimeout))
    }

    @discardableResult
    package func call(_ call: Call, passing descriptor: FileDescriptor? = nil, timeout: Duration?)
        throws(CallFailure) -> JSONObject
    {
        let id = submit(call, passing: descriptor)
        let deadline = timeout.map { SystemClock.now + $0 }
        while true {
            switch try receive(until: deadline, orForAny: []) {
            case .reply(id, let outcome): return try outcome.get()
            case .reply: throw .unreadable("it answers a call that was not made")
            case .event(let event): earlyEvents.append(event)
            case .otherReady, .timedOut: throw silence(lasting: timeout ?? Self.usualReplyTimeout)
            }
        }
    }

    /// Starts a call, and returns the ID that its reply will carry. It is written during `next`.
    /// The caller bounds how many are outstanding. A `descriptor` is held only until it has been passed.
    @discardableResult
    package func submit(_ call: Call, passing descriptor: FileDescriptor? = nil) -> Int {
        lastID += 1
        connection.enqueue(call.line(id: lastID, hasDescriptor: descriptor != nil), passing: descriptor)
        return lastID
    }

    /// While the daemon has yet to take all that was submitted, what to wait for until it takes more.
    package var backlog: Poll.Interest? { connection.backlog }

    /// With no `deadline`, waits for as long as the daemon shows signs of life.
    package func next(until deadline: Instant?, orFor other: Poll.Interest? = nil)
        throws(CallFailure) -> Activity
    {
        try next(until: deadline, orForAny: [other])
    }

    package func next(until deadline: Instant?, orForAny others: [Poll.Interest?]) throws(CallFailure)
        -> Activity
    {
        if let event = earlyEvents.popFirst() { return .event(event) }
        return try receive(until: deadline, orForAny: others)
    }

    /// Asks on a new connection, since a slow call may be holding up this one. It returns early if this
    /// connection or `other` is ready.
    func requireSignOfLife(within time: Duration, orFor other: Poll.Interest?) throws(CallFailure) {
        do throws(CallFailure) {
            var probe = try Connection(path: path, deadline: .zero)
            probe.enqueue(Call.roundTrip.line(id: Self.probeID))
            let others: [Poll.Interest?] = [connection.interest, other]
            let wakeup = try probe.wait(until: SystemClock.now + time, orForAny: others)
            guard case .timedOut = wakeup else { return }
        } catch {
            guard error.error.name == .timeout else { return }
        }
        throw silence(lasting: time)
    }

    /// The failure of a daemon that does not answer.
    package func silence(lasting time: Duration) -> CallFailure {
        CallFailure.silence(at: path, lasting: time)
    }

    private func receive(until deadline: Instant?, orForAny others: [Poll.Interest?]) throws(CallFailure)
        -> Activity
    {
        var isProbing = false
        while true {
            switch try connection.wait(
                until: deadline ?? SystemClock.now + Self.usualReplyTimeout, orForAny: others)
            {
            case .line(.event(let event)): return .event(try DaemonEvent(event))
            case .line(.reply(Self.probeID.json, _)): isProbing = false
            case .line(.reply(let id, let outcome)):
                if let id = try? Int(json: id) { return .reply(id: id, outcome) }
                // An error about the connection, or about a line that the daemon could not read.
                _ = try outcome.get()
                throw .unreadable("it answers a call that was not made")
            case .otherReady: return .otherReady
            case .timedOut where deadline != nil: return .timedOut
            case .timedOut:
                guard !isProbing else { throw silence(lasting: Self.usualReplyTimeout) }
                connection.enqueue(Call.roundTrip.line(id: Self.probeID))
                isProbing = true
            }
        }
    }
}
