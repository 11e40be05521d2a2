internal import ControlClient
internal import ControlProtocol

/// Runs a handler for each request that comes on one connection.
actor Responder {
    typealias Handler = @Sendable (PeerRequest) async throws -> PeerReply

    /// As `peerctl respond` has it.
    private static let tooLargeStatus: UInt8 = 125

    private let connection: AsyncConnection
    private let handler: Handler
    private var tasks: [String: Task<Void, Never>] = [:]

    init(connection: AsyncConnection, handler: @escaping Handler) {
        (self.connection, self.handler) = (connection, handler)
    }

    /// Ends only by failing.
    func run(_ params: JSONObject) async throws(PeerError) -> Never {
        try await connection.call("request.listen", params)
        while true {
            let event = try await connection.nextEvent()
            try translating { try handle(event) }
        }
    }

    /// Tells the askers at once, and waits for the handlers to notice.
    func stop() async {
        await connection.close(because: .closed)
        for task in tasks.values { task.cancel() }
        for task in tasks.values { await task.value }
    }

    private func handle(_ event: JSONObject) throws(CallFailure) {
        switch EventType(rawValue: try event.member("type")) {
        case .request:
            let (id, request): (String, PeerRequest) = (try event.member("id"), try PeerRequest(event))
            tasks[id] = Task {
                await answer(request, id: id)
                tasks[id] = nil
            }
        case .requestCancelled: tasks[try event.member("id")]?.cancel()
        default: break
        }
    }

    private func answer(_ request: PeerRequest, id: String) async {
        let reply: PeerReply
        do { reply = try await handler(request) } catch { reply = PeerReply("\(error)", exitStatus: 1) }
        do {
            try await send(reply, id: id)
        } catch {
            // After any other failure the asker has gone, or the daemon has, which `run` reports.
            guard error.code == .tooLarge else { return }
            try? await send(PeerReply(error.message, exitStatus: Self.tooLargeStatus), id: id)
        }
    }

    private func send(_ reply: PeerReply, id: String) async throws(PeerError) {
        let params: JSONObject = ["id": id, "exit_status": Int(reply.exitStatus)]
        try await connection.call("request.reply", params.adding(reply.body))
    }
}
