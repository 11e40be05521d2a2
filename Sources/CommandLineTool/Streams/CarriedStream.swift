import ControlClient
import ControlProtocol
import Linux
import Model

/// One stream, from the call that opens or accepts it until the daemon has said how it ended.
final class CarriedStream {
    typealias MakeEnd = (_ socket: FileDescriptor) throws(SystemError) -> any StreamEnd

    private enum State {
        case starting(MakeEnd)
        case flowing(any StreamEnd)
        /// The socket has failed, and the daemon's reason may be on its way.
        case failing(any StreamEnd)
        /// The peer has failed, and the last of its bytes are being passed on.
        case draining(any StreamEnd, CallFailure)
        case lingering(any StreamEnd, until: Instant)
        case over
    }

    private enum Call {
        case start, end, wait
        /// A break also closes the socket, but is reported ahead of the reply to any later call. So only
        /// such a reply shows that an end of file was a clean one.
        case roundTrip
    }

    /// For messages: `the stream from bob (k5qm2xwa)`.
    let title: String
    /// Nil until the daemon has started the stream.
    private(set) var id: JSON?
    private(set) var failure: CallFailure?
    private let client: Client
    private let socket: FileDescriptor
    private var state: State
    private var outstanding: [Int: Call] = [:]
    private var made: Set<Call> = []
    private var hasPassedOnEnd = false

    init(_ method: String, _ params: JSONObject, on client: Client, title: String, end: @escaping MakeEnd)
        throws(SystemError)
    {
        let (ours, theirs) = try UnixSocket.pair()
        ours.widenSendBuffer()
        (self.client, self.title, socket, state) = (client, title, ours, .starting(end))
        outstanding[client.submit(method, params.appending(["confirm": true]), passing: theirs)] = .start
    }

    var isOver: Bool { if case .over = state { true } else { false } }

    var interests: [Poll.Interest?] {
        switch state {
        case .flowing(let end), .draining(let end, _): end.interests
        default: []
        }
    }

    var deadline: Instant? {
        switch state {
        case .flowing(let end), .draining(let end, _): end.deadline
        case .lingering(_, let until): until
        default: nil
        }
    }

    /// Call it when an interest is met, or the deadline has passed.
    func advance() {
        switch state {
        case .flowing(let end): carry(end)
        case .draining(let end, let cause):
            // A fault only ends the draining: the peer's failure came first, and is the one to report.
            do { try end.advance() } catch { return fail(cause) }
            if end.hasReceivedAll { fail(cause) }
        case .lingering: state = .over
        case .starting, .failing, .over: break
        }
    }

    private func carry(_ end: any StreamEnd) {
        do {
            try end.advance()
            report(end)
        } catch {
            if case .local(let cause) = error { return abort(CallFailure(cause)) }
            state = .failing(end)
            outstanding = [client.submit("daemon.id", [:]): .roundTrip]
        }
    }

    /// Ignores the replies to others' calls.
    func handleReply(to number: Int, _ outcome: Result<JSONObject, CallFailure>) {
        guard let call = outstanding.removeValue(forKey: number) else { return }
        do {
            let result = try outcome.get()
            switch (state, call) {
            case (.starting(let makeEnd), _):
                id = try result.member("id", as: JSON.self)
                state = .flowing(try makeEnd(socket))
            case (.flowing(let end), .roundTrip):
                try end.passOnEnd()
                hasPassedOnEnd = true
                report(end)
            case (.flowing(let end), .wait):
                end.finish()
                state = .over
            case (.failing, _): throw PeerError(.disconnected, "the daemon closed the stream")
            default: break
            }
        } catch {
            abort(CallFailure(describing: error))
        }
    }

    /// For a break that left all of the peer's bytes in the socket. They are passed on first, however slowly.
    func drain(thenFail cause: CallFailure) {
        switch state {
        case .flowing(let end), .failing(let end):
            end.stopSending()
            state = .draining(end, cause)
            outstanding = [:]
            advance()
        default: fail(cause)
        }
    }

    /// For a break that the daemon knows of.
    func fail(_ cause: CallFailure) {
        switch state {
        case .starting:
            failure = cause
            state = .over
        case .flowing(let end), .failing(let end), .draining(let end, _):
            failure = end.failure.map { CallFailure($0) } ?? cause
            let delay = end.abandon()
            state = delay == .zero ? .over : .lingering(end, until: SystemClock.now + delay)
        case .lingering, .over: return
        }
        outstanding = [:]
    }

    private func abort(_ cause: CallFailure) {
        if let id { _ = client.submit("stream.abort", ["id": id]) }
        fail(cause)
    }

    private func report(_ end: any StreamEnd) {
        if end.hasSentAll, made.insert(.end).inserted {
            socket.shutDownWriting()
            let params: JSONObject = ["id": id, "failed": end.failure == nil ? nil : true]
            outstanding[client.submit("stream.end", params)] = .end
        }
        if end.hasReceivedAll, made.insert(.roundTrip).inserted {
            outstanding[client.submit("daemon.id", [:])] = .roundTrip
        }
        if end.hasSentAll, end.failure == nil, hasPassedOnEnd, made.insert(.wait).inserted {
            outstanding[client.submit("stream.wait", ["id": id])] = .wait
        }
    }
}
