import ControlProtocol
import Linux
import Model
import Runtime

/// What is kept of a line that has been parsed.
struct RequestLine {
    private static let maxKeptBytes = 1 << 20

    let count: Int
    /// Empty if the line is long.
    let bytes: ArraySlice<UInt8>

    init(_ line: ArraySlice<UInt8>) {
        count = line.count
        bytes = line.count <= Self.maxKeptBytes ? line : []
    }
}

/// A request that is being carried out. Only its first answer counts.
class AnyCall {
    /// What the client wrote, unless it is long, and the descriptor that came with it. They are dropped once
    /// the handler has returned, so that a body is not held twice.
    var line: ArraySlice<UInt8>
    var descriptor: FileDescriptor?
    let requestBytes: Int
    let user: LocalUser
    /// Its key among the calls of its connection.
    var number = 0
    /// Nil once the call has been answered or the client has gone.
    private(set) weak var connection: ControlConnection?

    private let id: JSON?
    private var claim: MemoryClaim?
    private var cleanUps: [() -> Void] = []

    init(_ request: Request, line: RequestLine, connection: ControlConnection) {
        self.line = line.bytes
        self.connection = connection
        user = connection.user
        id = request.id
        requestBytes = line.count
        if case .bool(true)? = request.params[Request.descriptorKey] {
            descriptor = connection.takeDescriptor()
        }
        connection.began(self)
    }

    final func fail(_ error: any Error) {
        answer(
            .failure(
                CallFailure((error as? any Explainable)?.explained ?? PeerError("system_error", "\(error)"))))
    }

    /// Fails the call, and gives nil, if `result` is a failure.
    final func value<Value>(of result: Result<Value, some Explainable>) -> Value? {
        result.failure.map(fail)
        return try? result.get()
    }

    /// Runs when the call has been answered or the client has gone: at once, if that is so already.
    final func atEnd(_ cleanUp: @escaping () -> Void) {
        if connection == nil { cleanUp() } else { cleanUps.append(cleanUp) }
    }

    /// No later request of the connection starts until this call has ended.
    final func holdConnection() {
        connection?.isHeld = true
        atEnd { [weak connection] in connection?.isHeld = false }
    }

    /// What is counted for its reply until it ends. Nil once it has.
    final var memory: MemoryClaim? {
        if claim == nil { claim = connection.map { MemoryClaim(on: $0.account) } }
        return claim
    }

    /// Runs `work` once `memory` has grown to `bytes`, unless the call has ended by then.
    final func reserve(_ bytes: Int, then work: @escaping () -> Void) {
        if memory?.grow(to: bytes, retry: { [weak self] in self?.reserve(bytes, then: work) }) == true {
            work()
        }
    }

    /// Runs `work` at `deadline`, unless the call has ended by then.
    final func schedule(at deadline: Instant?, on loop: any EventLoop, _ work: @escaping () -> Void) {
        let timer = Timer(on: loop, handler: work)
        timer.fire(at: deadline)
        atEnd { timer.fire(at: nil) }
    }

    /// Fails the call unless it has been answered by `deadline`.
    final func expire(at deadline: Instant?, on loop: any EventLoop, with error: @escaping () -> PeerError) {
        schedule(at: deadline, on: loop) { [weak self] in self?.fail(error()) }
    }

    /// Throws unless the user may do that, and fails the call if the rules come to say
    /// otherwise before it ends.
    final func require(_ action: Rule.Action, on topic: String) throws(PeerError) {
        try user.require(action, on: topic)
        guard !user.isPrivileged else { return }
        let permit = user.permit(action, on: topic) { [weak self, user] in
            self?.fail(user.refusal(action, on: topic))
        }
        atEnd { withExtendedLifetime(permit) {} }
    }

    final func abandon() {
        connection = nil
        claim = nil
        while let cleanUp = cleanUps.popLast() { cleanUp() }
    }

    /// Ends the call and its connection, and hands over the socket. Nil if the client has gone.
    final func detach() -> RawConnection? {
        connection?.detach().map { RawConnection(socket: $0.socket, unread: $0.unread, requestID: id) }
    }

    fileprivate final func answer(_ result: Result<JSONObject, CallFailure>) {
        if let id { connection?.write(DaemonLine.reply(id: id, result).json.line) }
        connection?.finished(self)
        abandon()
    }
}

final class Call<Reply: JSONRecord>: AnyCall {
    func reply(_ reply: Reply) { answer(.success(reply.fields)) }

    func finish(_ result: Result<Reply, CallFailure>) { answer(result.map(\.fields)) }

    /// Replies with what `makeReply` makes of a success.
    func finish<Value>(_ result: Result<Value, some Explainable>, _ makeReply: (Value) -> Reply) {
        value(of: result).map(makeReply).map(reply)
    }
}

extension Call where Reply: Record {
    func reply(_ fill: (inout Reply) -> Void = { _ in }) { reply(Reply(fill)) }

    /// For a long list, which as one JSON value would take several times the memory of its text.
    func reply<Item: JSONConvertible>(listing key: String, _ items: [Item], _ fill: (inout Reply) -> Void) {
        var fields = Reply(fill).fields
        fields[key] = .array(items.map { .verbatim($0.json.text) })
        answer(.success(fields))
    }
}
