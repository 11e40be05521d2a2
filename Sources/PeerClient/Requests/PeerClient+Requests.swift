internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials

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
        // Streamed, since all the answers may not fit one line.
        let params = try destination.recipients.params.appending([
            "topic": topic, "timeout": timeout?.timeoutParameter, "stream": true,
        ])
        let connection = AsyncConnection(to: address)
        let outcome = await connection.outcome(of: "request.send", try params.adding(body.peerBody))
        let reply: JSONObject
        switch outcome {
        case .success(let result): reply = result
        case .failure(let failure) where failure.details["results"] != nil: reply = failure.details
        case .failure(let failure): throw PeerError(failure)
        }
        let leftOut = try translating { try reply.memberIfPresent("left_out", as: [SendOutcome].self) }
        for member in leftOut ?? [] { onLeftOut(PeerOutcome(member)) }
        let events = await connection.unreadEvents
        return try translating { try events.map(PeerAnswer.init) }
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
        try await respond(["topic": topic, "guests": allowingGuests], onReady: onReady, with: handler)
    }

    /// Answers only the requests of these peers, of which there must be at least one.
    ///
    /// Each name stands for the key that has it now. A guest among them still needs `allowingGuests`.
    public func respond(
        to topic: String, from peers: [String], allowingGuests: Bool = false,
        onReady: @Sendable () -> Void = {},
        with handler: @escaping @Sendable (PeerRequest) async throws -> PeerReply
    ) async throws(PeerError) {
        let params: JSONObject = ["topic": topic, "guests": allowingGuests, "from": peers]
        try await respond(params, onReady: onReady, with: handler)
    }

    private func respond(
        _ params: JSONObject, onReady: @Sendable () -> Void, with handler: @escaping Responder.Handler
    ) async throws(PeerError) {
        let connection = AsyncConnection(to: address)
        let responder = Responder(connection: connection, handler: handler)
        do {
            try await connection.call("request.listen", params)
            onReady()
            try await responder.run()
        } catch {
            await responder.stop()
            if error.code != .taskCancelled { throw error }
        }
    }
}
