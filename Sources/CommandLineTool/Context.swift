import ControlClient
import ControlProtocol
import Linux
import Model

/// What a running command has: its command line, the console and the way to the daemon.
struct Context {
    let invocation: Invocation
    let console: Console

    var wantsJSON: Bool { invocation.has(.json) }
    var timeout: Duration? { invocation.value(of: .timeout) }
    /// For a call that waits for nothing but the daemon.
    var replyTimeout: Duration { timeout ?? Client.usualReplyTimeout }
    var socketPath: String { SocketPath.choose(given: invocation.value(of: .socket)) }

    /// For a command that waits for ever unless it has `--timeout`.
    func deadlineFromNow() -> Instant? { timeout.map { SystemClock.now + $0 } }

    /// The failure once that deadline has passed.
    func timedOut(adding detail: String = "") -> PeerError {
        PeerError(.timeout, "timed out after \(replyTimeout.spoken)\(detail)")
    }

    func connect() throws(CallFailure) -> Client {
        try Client(socket: socketPath, replyTimeout: replyTimeout)
    }

    /// Makes one call that the daemon answers at once.
    func call<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, fill: (inout Parameters) -> Void = { _ in }
    )
        throws(CallFailure) -> Received<Reply>
    {
        try connect().call(method, fill: fill)
    }

    /// Makes one call that has a `timeout` parameter. A nil `defaultTimeout` is for ever.
    func call<Parameters: TimedParameters, Reply>(
        _ method: Method<Parameters, Reply>, defaultTimeout: Duration?, fill: (inout Parameters) -> Void
    ) throws(CallFailure) -> Received<Reply> {
        var parameters = Parameters(fill)
        parameters.timeout = timeout ?? defaultTimeout
        let replyTimeout = parameters.timeout.map { $0 + Client.margin }
        return Received(try connect().call(Call(method, parameters), timeout: replyTimeout))
    }

    /// Prints the result if JSON was asked for, and otherwise the lines made for people.
    func show(_ result: JSONObject, lines: () throws -> [String] = { [] }) throws {
        if wantsJSON { try console.print(json: result) } else { try console.print(lines: lines()) }
    }

    func show<Reply>(_ reply: Received<Reply>, lines: (Reply) throws -> [String] = { _ in [] }) throws {
        try show(reply.fields) { try lines(reply.value) }
    }
}

protocol TimedParameters: Record {
    var timeout: Duration? { get set }
}

extension ConnectParameters: TimedParameters {}
extension PingParameters: TimedParameters {}
extension ScanParameters: TimedParameters {}
extension SendParameters: TimedParameters {}
extension WaitParameters: TimedParameters {}
