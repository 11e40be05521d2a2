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
/// Every method fails with ``PeerError/Code/taskCancelled`` as soon as its task is cancelled.
public struct PeerClient: Sendable {
    /// The control socket that this client uses.
    public var socketPath: String { address.path }

    let address: DaemonAddress
    /// Pipelines the calls that come in numbers. Any other has a connection of its own, because closing
    /// that is how the daemon learns of a cancellation.
    let shared: AsyncConnection

    /// - Parameters:
    ///   - socketPath: By default `$PEERD_SOCKET`, else the user's socket if it exists, else the system's.
    ///   - patience: After this much silence the daemon is asked for a sign of life, and has as long again
    ///     to give one. Otherwise whatever waits fails with ``PeerError/Code/timeout``.
    public init(socketPath: String? = nil, patience: Duration = .seconds(30)) {
        let patience = min(max(patience, .milliseconds(10)), .seconds(86400))
        address = DaemonAddress(path: SocketPath.choose(given: socketPath), patience: patience)
        shared = AsyncConnection(to: address, reopens: true)
    }

    /// Calls any method of the control protocol that needs no descriptor, and returns its result as JSON.
    ///
    /// ```swift
    /// try await peerd.call("peer.block", ["peer": "bob"])
    /// ```
    /// - Parameter params: Must encode as a JSON object.
    @discardableResult
    public func call(_ method: String, _ params: some Encodable = [String: String]()) async throws(PeerError)
        -> Data
    {
        let encoded = try Data(encoding: params)
        let params = try translating { try JSONObject(json: JSON(parsing: Array(encoded)[...])) }
        return Data(try await perform(method, params).json.text.utf8)
    }

    @discardableResult
    func perform(_ method: String, _ params: JSONObject = [:]) async throws(PeerError) -> JSONObject {
        try await AsyncConnection(to: address).call(method, params)
    }

    func perform<Value>(
        _ method: String, _ params: JSONObject = [:], reading read: (JSONObject) throws -> Value
    )
        async throws(PeerError) -> Value
    {
        let result = try await perform(method, params)
        return try translating { try read(result) }
    }

    /// Makes a call after which events follow. Those for which `read` gives nil are passed over.
    func follow<Element>(
        _ method: String, _ params: JSONObject,
        reading read: @escaping @Sendable (JSONObject, AsyncConnection) throws -> Element?
    ) async throws(PeerError) -> PeerSequence<Element> {
        let connection = AsyncConnection(to: address)
        try await connection.call(method, params)
        return PeerSequence(connection: connection, read: read)
    }
}
