internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials

/// A client of the peerd that runs on this machine.
///
/// ```swift
/// let peerd = PeerClient()
/// try await peerd.send("hello", to: "bob")
/// for try await message in try await peerd.messages() { print(message.text ?? "") }
/// ```
///
/// Make one and share it among tasks. It connects when it is used, and again after the daemon restarts.
/// Wherever a method takes a peer, give its name, its ID, or the first 6 or more characters of that.
/// A cancelled task's call fails at once with ``PeerError/Code/taskCancelled``; what has no natural end,
/// as ``respond(to:allowingGuests:onReady:with:)``, just ends.
public struct PeerClient: Sendable {
    /// These go on after their reply, on the same connection.
    private static let lastingMethods: [any AnyMethod] = [
        Methods.eventSubscribe, Methods.fileSend, Methods.pairStart, Methods.requestListen,
        Methods.streamAccept,
        Methods.streamListen, Methods.streamOpen,
    ]

    /// The control socket that this client uses.
    public var socketPath: String { address.path }

    let address: DaemonAddress
    /// Pipelines the calls that come in numbers. Any other has a connection of its own, because closing
    /// that is how the daemon learns of a cancellation.
    let shared: Pipelines

    /// - Parameters:
    ///   - socketPath: By default `$PEERD_SOCKET`, else the user's socket if it exists, else the system's.
    ///   - patience: After this much silence the daemon is asked for a sign of life, and has as long again
    ///     to give one. Otherwise whatever waits fails with ``PeerError/Code/timeout``.
    public init(socketPath: String? = nil, patience: Duration = .seconds(30)) {
        let patience = min(max(patience, .milliseconds(10)), .seconds(86400))
        address = DaemonAddress(path: socketPath, patience: patience)
        shared = Pipelines(to: address)
    }

    /// Calls a method of the control protocol that has none of its own here, and returns its result as JSON.
    ///
    /// ```swift
    /// try await peerd.call("peer.block", ["peer": "bob"])
    /// ```
    @discardableResult
    public func call(_ method: String, _ params: [String: any Encodable] = [:]) async throws(PeerError)
        -> Data
    {
        guard !Self.lastingMethods.contains(where: { $0.name == method }) else {
            throw PeerError(
                code: .invalidParams,
                message: "\(method) outlasts its reply; use PeerClient's own method for it")
        }
        var fields = JSONObject()
        for (key, value) in params {
            let encoded = try Data(encoding: value)
            fields.append(key, try translating { try JSON(parsing: Array(encoded)[...]) })
        }
        let result = try await AsyncConnection(to: address).call(Call(methodNamed: method, params: fields))
        return Data(result.json.text.utf8)
    }

    /// Makes one call, on a connection of its own unless one is given.
    @discardableResult
    func perform<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, on connection: AsyncConnection? = nil,
        fill: (inout Parameters) -> Void = { _ in }
    ) async throws(PeerError) -> Reply {
        let result = try await (connection ?? AsyncConnection(to: address)).call(Call(method, fill: fill))
        return try translating { try result.decoded() }
    }

    /// Makes a call after which events follow. Those for which `read` gives nil are passed over.
    func follow<Element>(
        _ call: Call, reading read: @escaping @Sendable (DaemonEvent, AsyncConnection) throws -> Element?
    ) async throws(PeerError) -> PeerSequence<Element> {
        let connection = AsyncConnection(to: address)
        try await connection.call(call)
        return PeerSequence(connection: connection, read: read)
    }
}
