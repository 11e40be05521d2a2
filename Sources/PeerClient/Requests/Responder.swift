internal import ControlClient
internal import ControlProtocol

/// Runs a handler for each request that comes on one connection.
actor Responder {
    typealias Handler = @Sendable (PeerRequest) async throws -> PeerReply

    /// The exit statuses of replies that the handler did not give, as `peerctl respond` has them.
    private enum Excuse {
        static let failed: UInt8 = 1
        static let busy: UInt8 = 75
        static let tooLarge: UInt8 = 125
    }

    /// The daemon bounds the requests that wait, but not those that were withdrawn from a deaf handler.
    private static let maxWithdrawn = 32
    private static let timeToUnwind = Duration.seconds(1)

    private let connection: AsyncConnection
    private let handler: Handler
    private var tasks: [String: Task<Void, Never>] = [:]
    private var withdrawn: [String: ContinuousClock.Instant] = [:]

    init(connection: AsyncConnection, handler: @escaping Handler) {
        (self.connection, self.handler) = (connection, handler)
    }

    /// Ends only by failing.
    func run() async throws(PeerError) -> Never {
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
                withdrawn[id] = nil
            }
        case .requestCancelled:
            let id: String = try event.member("id")
            guard let task = tasks[id] else { return }
            task.cancel()
            withdrawn[id] = .now
        default: break
        }
    }

    private func reply(to request: PeerRequest) async -> PeerReply {
        let overdue = ContinuousClock.now - Self.timeToUnwind
        guard withdrawn.values.count(where: { $0 < overdue }) < Self.maxWithdrawn else {
            return PeerReply(
                "the responder is busy with requests that were given up", exitStatus: Excuse.busy)
        }
        do { return try await handler(request) } catch {
            return PeerReply(request.sender.isTrusted ? "\(error)" : "", exitStatus: Excuse.failed)
        }
    }

    private func answer(_ request: PeerRequest, id: String) async {
        let reply = await reply(to: request)
        do {
            try await send(reply, id: id)
        } catch {
            let substitute: PeerReply
            switch error.code {
            // The asker has gone, or the daemon has, which `run` reports.
            case .notFound, .noDaemon, .taskCancelled: return
            // An older daemon knows no error output, and the answer matters more.
            case .invalidParams where !reply.errorOutput.isEmpty:
                substitute = PeerReply(reply.body, exitStatus: reply.exitStatus)
            case .tooLarge: substitute = PeerReply(error.message, exitStatus: Excuse.tooLarge)
            default: substitute = PeerReply(error.message, exitStatus: Excuse.busy)
            }
            // If this fails too, the asker's own timeout tells it.
            try? await send(substitute, id: id)
        }
    }

    private func send(_ reply: PeerReply, id: String) async throws(PeerError) {
        let params: JSONObject = ["id": id, "exit_status": Int(reply.exitStatus)]
        try await connection.call("request.reply", params.adding(reply))
    }
}
