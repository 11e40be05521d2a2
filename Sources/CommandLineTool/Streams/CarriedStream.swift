import ControlClient
import ControlProtocol
import Linux
import Model

/// One stream, from the call that opens or accepts it until the daemon has said how it ended.
final class CarriedStream {
    typealias MakeEnd = (_ socket: FileDescriptor) throws(SystemError) -> any StreamEnd

    private enum State {
        case starting(call: Int, MakeEnd)
        case started(any StreamEnd)
        case lingering(any StreamEnd, until: Instant)
        case over
    }

    /// For messages: `the stream from bob (k5qm2xwa)`.
    let title: String
    /// Nil until the daemon has started the stream.
    private(set) var id: String?
    private(set) var failure: CallFailure?
    private let client: Client
    private let socket: FileDescriptor
    private var state: State
    private var ending = StreamEnding()
    private var outstanding: [Int: StreamEnding.Step] = [:]

    /// `call` opens or accepts the stream, and must ask for its ends to be confirmed.
    init(_ call: Call, on client: Client, title: String, end: @escaping MakeEnd) throws(SystemError) {
        let (ours, theirs) = try UnixSocket.pair()
        ours.widenSendBuffer()
        self.client = client
        self.title = title
        socket = ours
        state = .starting(call: client.submit(call, passing: theirs), end)
    }

    var isOver: Bool { if case .over = state { true } else { false } }
    var interests: [Poll.Interest?] { activeEnd?.interests ?? [] }
    var deadline: Instant? { if case .lingering(_, let until) = state { until } else { activeEnd?.deadline } }

    private var activeEnd: (any StreamEnd)? {
        if case .started(let end) = state, ending.usesSocket { end } else { nil }
    }

    /// Call it when an interest is met, or the deadline has passed.
    func advance() {
        if case .lingering = state { state = .over }
        guard let end = activeEnd else { return }
        do { try end.advance() } catch {
            if case .local(let cause) = error { return handle(.failedLocally(cause)) }
            return handle(.socketFailed(PeerError(.disconnected, "the daemon closed the stream")))
        }
        reportProgress(of: end)
    }

    /// Ignores the replies to others' calls.
    func handleReply(to call: Int, _ outcome: Result<JSONObject, CallFailure>) {
        if case .starting(call, let makeEnd) = state {
            do {
                id = try outcome.get().decoded(as: StreamReply.self).id
                state = .started(try makeEnd(socket))
            } catch {
                handle(.failedLocally(CallFailure(describing: error).error))
            }
        } else if let step = outstanding.removeValue(forKey: call) {
            switch outcome {
            case .success: handle(.answered(step))
            case .failure(let failure): handle(.refused(step, failure.error))
            }
        }
    }

    /// For a break that the daemon knows of. If it `isDrained`, the peer's bytes are passed on first.
    func fail(_ cause: PeerError, isDrained: Bool = false) { handle(.broke(cause, isDrained: isDrained)) }

    private func reportProgress(of end: any StreamEnd) {
        if end.hasSentAll { handle(.sentAll(hasFailed: end.failure != nil)) }
        if end.hasReceivedAll, ending.awaitsEndOfFile { handle(.reachedEndOfFile) }
    }

    private func handle(_ event: StreamEnding.Event) {
        let end: (any StreamEnd)? = if case .started(let end) = state { end } else { nil }
        for action in ending.handle(event) {
            switch action {
            case .shutDownWriting: socket.shutDownWriting()
            case .call(let step): if let id { outstanding[client.submit(step.call(stream: id))] = step }
            case .passOnEnd:
                do { try end?.passOnEnd() } catch { return handle(.failedLocally(CallFailure(error).error)) }
                handle(.consumedAll)
                if let end { reportProgress(of: end) }
            case .drain:
                end?.stopSending()
                advance()
            case .finish:
                end?.finish()
                state = .over
            case .fail(let cause):
                failure = CallFailure(end?.failure ?? cause)
                state = .over
                if let end, case let delay = end.abandon(), delay > .zero {
                    state = .lingering(end, until: SystemClock.now + delay)
                }
            }
        }
    }
}
