internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials

extension PeerClient {
    /// Asks one peer, and returns its reply. Cancelling tells the responder that we have given up.
    ///
    /// - Parameter timeout: 30 s by default.
    public func request(_ topic: String, body: Data = Data(), from peer: String, timeout: Duration? = nil)
        async throws(PeerError) -> PeerReply
    {
        let answers = try await request(topic, body: body, fromEach: .peer(peer), timeout: timeout)
        guard let answer = answers.first else { throw PeerError(.unreadable("it has no answer")) }
        return try answer.result.get()
    }

    /// Asks several peers, and returns once each has replied or failed, the quickest first.
    ///
    /// One that fails does not make it throw: see its ``PeerAnswer/result``.
    public func request(
        _ topic: String, body: Data = Data(), fromEach recipients: PeerRecipients, timeout: Duration? = nil
    )
        async throws(PeerError) -> [PeerAnswer]
    {
        // Streamed, since all the answers may not fit one line.
        let params = try recipients.params.appending([
            "topic": topic, "timeout": timeout?.parameter, "stream": true,
        ])
        let connection = AsyncConnection(to: address)
        let outcome = await connection.outcome(of: "request.send", try params.adding(body))
        if case .failure(let failure) = outcome, failure.details["results"] == nil {
            throw PeerError(failure)
        }
        let events = await connection.unreadEvents
        return try translating { try events.map(PeerAnswer.init) }
    }

    /// Answers requests until the task is cancelled, and then returns.
    ///
    /// Each request gets a task of its own, which is cancelled if the asker gives up. If `handler` throws,
    /// the reply is the error's description, with the exit status 1.
    ///
    /// - Parameters:
    ///   - topic: A filter, such as `robot/*`.
    ///   - allowingGuests: Also answer peers that this machine does not trust.
    public func respond(
        to topic: String, allowingGuests: Bool = false,
        with handler: @escaping @Sendable (PeerRequest) async throws -> PeerReply
    ) async throws(PeerError) {
        let responder = Responder(connection: AsyncConnection(to: address), handler: handler)
        do {
            try await responder.run(["topic": topic, "guests": allowingGuests])
        } catch {
            await responder.stop()
            if error.code != .taskCancelled { throw error }
        }
    }
}
