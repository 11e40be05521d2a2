import ControlProtocol
import Linux
import Model
import Systemd

/// A request that is being carried out. Only its first answer counts.
final class Call {
    /// Emptied once the handler has returned, so that a body is not held twice.
    var params: JSONObject
    /// What the client wrote, and the descriptor that came with it. Dropped with `params`.
    var line: ArraySlice<UInt8>
    var descriptor: FileDescriptor?
    let requestBytes: Int
    /// Nil once the call has been answered or the client has gone.
    private(set) weak var connection: ControlConnection?

    private let id: JSON?
    private var cleanUps: [() -> Void] = []

    init(_ request: Request, line: ArraySlice<UInt8>, connection: ControlConnection) {
        (id, params, self.connection) = (request.id, request.params, connection)
        (self.line, requestBytes) = (line, line.count)
        if case .bool(true)? = params["descriptor"] { descriptor = connection.takeDescriptor() }
        connection.began(self)
    }

    func reply(_ result: JSONObject = [:]) { finish(.success(result)) }

    func fail(_ error: PeerError, details: JSONObject = [:]) {
        finish(.failure(CallFailure(error, details: details)))
    }

    func finish(with result: Result<JSONObject, PeerError>) { finish(result.mapError { CallFailure($0) }) }

    /// Fails the call, and gives nil, if `result` is a failure.
    func value<Value>(of result: Result<Value, PeerError>) -> Value? {
        if case .failure(let error) = result { fail(error) }
        return try? result.get()
    }

    /// The `timeout` parameter, unless it is missing, zero or negative.
    func timeout(default usual: Duration) throws(PeerError) -> Duration {
        guard let seconds: Double = try params.optional("timeout"), seconds > 0 else { return usual }
        return try params.required("timeout")
    }

    /// The `body` parameter, within the limit for a message.
    func messageBody() throws(PeerError) -> [UInt8] {
        let body = try params.requiredBytes("body")
        guard body.count <= Limits.messageBytes else {
            throw PeerError(
                .tooLarge,
                "the message has \(body.count) bytes; the limit is \(ByteCount.spoken(Limits.messageBytes))")
        }
        return body
    }

    /// Runs when the call has been answered or the client has gone: at once, if that is so already.
    func atEnd(_ cleanUp: @escaping () -> Void) {
        if connection == nil { cleanUp() } else { cleanUps.append(cleanUp) }
    }

    /// No later request of the connection starts until this call has ended.
    func holdConnection() {
        connection?.isHeld = true
        atEnd { [weak connection] in connection?.isHeld = false }
    }

    /// Fails the call unless it has been answered by `deadline`.
    func expire(at deadline: Instant?, on loop: EventLoop, with error: @escaping () -> PeerError) {
        let timer = Timer(on: loop) { [weak self] in self?.fail(error()) }
        timer.fire(at: deadline)
        atEnd { timer.fire(at: nil) }
    }

    func abandon() {
        connection = nil
        while let cleanUp = cleanUps.popLast() { cleanUp() }
    }

    /// Ends the call and its connection, and hands over the socket. Nil if the client has gone.
    func detach() -> RawConnection? {
        connection?.detach().map { RawConnection(socket: $0.socket, unread: $0.unread, requestID: id) }
    }

    func finish(_ result: Result<JSONObject, CallFailure>) {
        if let id { connection?.write(DaemonLine.reply(id: id, result).json.line) }
        connection?.finished(self)
        abandon()
    }
}
