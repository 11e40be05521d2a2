internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials
internal import Model

extension PeerClient {
    /// Asks one peer, and returns its reply. Cancelling tells the responder that we have given up.
    ///
    /// - Parameter timeout: 30 s by default.
    public func request(
        _ topic: String, body: some PeerBody = Data(), from peer: String, timeout: Duration? = nil
    )
        async throws(PeerError) -> PeerReply
    {
        let answers = try await request(topic, body: body, fromEach: peer, timeout: timeout)
        guard let answer = answers.first else { throw PeerError(.unreadable("it has no answer")) }
        return try answer.result.get()
    }

    /// Asks one peer, with a value as JSON for ``PeerRequest/decode(_:)``.
    public func request(
        _ topic: String, json value: some Encodable, from peer: String, timeout: Duration? = nil
    ) async throws(PeerError) -> PeerReply {
        try await request(topic, body: Data(encoding: value), from: peer, timeout: timeout)
    }

    /// Asks several peers, with a value as JSON for ``PeerRequest/decode(_:)``.
    public func request(
        _ topic: String, json value: some Encodable, fromEach destination: some PeerDestination,
        timeout: Duration? = nil
    ) async throws(PeerError) -> [PeerAnswer] {
        try await request(topic, body: Data(encoding: value), fromEach: destination, timeout: timeout)
    }

    /// Asks several peers, and returns once each has replied or failed, the quickest first.
    ///
    /// One that fails does not make it throw: see its ``PeerAnswer/result``.
    public func request(
        _ topic: String, body: some PeerBody = Data(), fromEach destination: some PeerDestination,
        timeout: Duration? = nil
    )
        async throws(PeerError) -> [PeerAnswer]
    {
        try await request(topic, body: body, fromEach: destination, timeout: timeout, onLeftOut: { _ in })
    }

    /// Asks several peers, and tells `onLeftOut` of each member that was not asked because it lacks the
    /// current mesh key.
    public func request(
        _ topic: String, body: some PeerBody = Data(), fromEach destination: some PeerDestination,
        timeout: Duration? = nil, onLeftOut: @Sendable (PeerOutcome) -> Void
    )
        async throws(PeerError) -> [PeerAnswer]
    {
        var parameters = RequestParameters()
        parameters.recipients = try destination.recipients.parameters
        parameters.body = try body.peerBody.parameter()
        parameters.topic = Topic(unchecked: topic)
        parameters.timeout = timeout?.timeoutParameter
        // All the answers may not fit one line.
        parameters.isStreamed = true
        let connection = AsyncConnection(to: address)
        let reply: AnswersReply
        switch await connection.outcome(of: Call(Methods.requestSend, parameters)) {
        case .success(let result): reply = try translating { try result.decoded() }
        case .failure(let failure):
            guard let details = try? AnswersReply(fields: failure.details) else { throw PeerError(failure) }
            reply = details
        }
        for member in reply.leftOut { onLeftOut(PeerOutcome(member)) }
        let events = try await connection.unreadEvents()
        return try translating { try events.map { PeerAnswer(try $0.fields.decoded()) } }
    }

    /// Answers requests until the task is cancelled, and then returns.
    ///
    /// Each request gets a task of its own, which is cancelled if the asker gives up. If `handler` throws,
    /// the reply has the exit status 1 and, unless the asker is a guest, the error's description.
    ///
    /// - Parameters:
    ///   - topic: A filter, such as `robot/*`.
    ///   - allowingGuests: Also answer peers that this machine does not trust.
    ///   - onReady: Called once requests can come.
    public func respond(
        to topic: String, allowingGuests: Bool = false, onReady: @Sendable () -> Void = {},
        with handler: @escaping @Sendable (PeerRequest) async throws -> PeerReply
    ) async throws(PeerError) {
        try await respond(topic, nil, [], allowingGuests, onReady, handler)
    }

    /// Answers only the requests of these peers, of which there must be at least one.
    ///
    /// Each name stands for the key that has it now. A guest among them still needs `allowingGuests`.
    public func respond(
        to topic: String, from peers: [String], allowingGuests: Bool = false,
        onReady: @Sendable () -> Void = {},
        with handler: @escaping @Sendable (PeerRequest) async throws -> PeerReply
    ) async throws(PeerError) {
        try await respond(topic, peers, [], allowingGuests, onReady, handler)
    }

    /// Answers only the requests of the fleet's members that have this role.
    public func respond(
        to topic: String, role: String, onReady: @Sendable () -> Void = {},
        with handler: @escaping @Sendable (PeerRequest) async throws -> PeerReply
    ) async throws(PeerError) {
        try await respond(topic, nil, [role], false, onReady, handler)
    }

    private func respond(
        _ topic: String, _ peers: [String]?, _ roles: [String], _ allowsGuests: Bool,
        _ onReady: @Sendable () -> Void,
        _ handler: @escaping Responder.Handler
    ) async throws(PeerError) {
        let connection = AsyncConnection(to: address)
        let responder = Responder(connection: connection, handler: handler)
        do {
            try await perform(Methods.requestListen, on: connection) {
                $0.topic = topic
                $0.audience.from = peers
                $0.audience.roles = roles.map(Label.init(unchecked:))
                $0.audience.allowsGuests = allowsGuests
            }
            onReady()
            try await responder.run()
        } catch {
            await responder.stop()
            if error.code != .taskCancelled { throw error }
        }
    }
}
