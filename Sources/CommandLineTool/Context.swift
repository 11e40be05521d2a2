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
    var patience: Duration { timeout ?? Client.patience }
    var socketPath: String { SocketPath.choose(given: invocation.value(of: .socket)) }

    /// For a command that waits for ever unless it has `--timeout`.
    func deadlineFromNow() -> Instant? { timeout.map { SystemClock.now + $0 } }

    /// The failure once that deadline has passed.
    func timedOut(adding detail: String = "") -> PeerError {
        PeerError(.timeout, "timed out after \(patience.spoken)\(detail)")
    }

    func connect() throws(CallFailure) -> Client { try Client(socket: socketPath, patience: patience) }

    /// Makes one call that the daemon answers at once.
    func call(_ method: String, _ params: JSONObject = [:]) throws(CallFailure) -> JSONObject {
        try connect().call(method, params, patience: patience)
    }

    /// Makes one call that has a `timeout` parameter. A nil `defaultTimeout` is for ever.
    func call(_ method: String, _ params: JSONObject, defaultTimeout: Duration?)
        throws(CallFailure) -> JSONObject
    {
        let timeout = timeout ?? defaultTimeout
        return try connect().call(
            method, params.appending(["timeout": timeout]), patience: timeout.map { $0 + Client.margin })
    }

    /// Prints the result if JSON was asked for, and otherwise the lines made for people.
    func show(_ result: JSONObject, lines: () throws -> [String] = { [] }) throws {
        if wantsJSON { try console.print(json: result) } else { try console.print(lines: lines()) }
    }
}
