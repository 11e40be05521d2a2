internal import ControlClient
internal import ControlProtocol
internal import FoundationEssentials
internal import Model

/// Runs a handler for each request that comes on one connection.
actor Responder {
    typealias Handler = @Sendable (PeerRequest) async throws -> PeerReply

    /// The daemon bounds the requests that wait, but not those that were withdrawn from a deaf handler.
    private static let maxWithdrawn = 32
    private static let timeToUnwind = Duration.seconds(1)

    private let connection: AsyncConnection
    private let handler: Handler
    private var tasks: [String: Task<Void, Never>] = [:]
    private var withdrawn: [String: ContinuousClock.Instant] = [:]

    init(connection: AsyncConnection, handler: @escaping Handler) {
        self.connection = connection
        self.handler = handler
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

    private func handle(_ event: DaemonEvent) throws(CallFailure) {
        switch try event.content {
        case .request(let incoming):
            let id = incoming.caller.id
            let request = PeerRequest(
                Data(incoming.body), from: PeerSender(incoming.caller), topic: incoming.topic)
            tasks[id] = Task {
                await answer(request, id: id)
                tasks[id] = nil
                withdrawn[id] = nil
            }
        case .requestCancelled(let id):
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
                "the responder is busy with requests that were given up",
                exitStatus: ResponderStatus.busy.rawValue)
        }
        do { return try await handler(request) } catch {
            return PeerReply(
                request.sender.isTrusted ? "\(error)" : "", exitStatus: ResponderStatus.failed.rawValue)
        }
    }

    private func answer(_ request: PeerRequest, id: String) async {
        let reply = await reply(to: request)
        do { try await send(reply, id: id) } catch {
            // `run` reports that the daemon has gone. If a second reply fails too, the
            // asker's timeout tells it.
            switch ReplyFallback(
                after: .init(error.code.rawValue), hasErrorOutput: !reply.errorOutput.isEmpty)
            {
            case .drop: break
            case .resendWithoutErrorOutput:
                try? await send(PeerReply(reply.body, exitStatus: reply.exitStatus), id: id)
            case .report(let status):
                try? await send(PeerReply(error.message, exitStatus: status.rawValue), id: id)
            }
        }
    }

    private func send(_ reply: PeerReply, id: String) async throws(PeerError) {
        let body = try reply.body.parameter()
        try await connection.call(
            Call(Methods.requestReply) {
                $0.id = id
                $0.exitStatus = Int(reply.exitStatus)
                $0.body = body
                $0.errorOutput = Array(reply.errorOutput)
            })
    }
}
