import ControlClient
import ControlProtocol
import Glibc
import Linux
import Model

/// Runs `respond`: a command for each request, a few at once.
final class Responder {
    private struct Request {
        let id: String
        let input: CommandInput
    }

    private struct Reply {
        let request: Request
        let status: Int
        let body: [UInt8]
        var errorOutput: [UInt8] = []
    }

    /// Requests cannot be left unread, because withdrawals come behind them. Past these they are refused.
    private static let maxWaiting = 1024
    private static let maxWaitingBytes = 32 << 20
    /// Each holds a descriptor. Past this many, the oldest is closed.
    private static let maxLeftoverPipes = 128

    private let context: Context
    private let command: UserCommand
    private let maxJobs: Int
    private var daemon: LastingClient?
    private var waiting: [Request] = []
    private var running: [(request: Request, job: ResponseJob)] = []
    /// Answers that the daemon has yet to take, by call. Each still counts as a job, as it holds memory.
    private var answered: [Int: Reply] = [:]
    /// Still open in what commands left running, which would get SIGPIPE if we closed them.
    private var leftoverPipes: [ErrorPipe] = []

    init(_ command: UserCommand, maxJobs: Int, topic: String, in context: Context) throws {
        self.command = command
        self.maxJobs = maxJobs
        self.context = context
        let call = ListenCall(in: context) { audience in
            Call(Methods.requestListen) {
                $0.topic = topic
                $0.audience = audience
            }
        }
        daemon = try LastingClient(context, setUp: call.make, onLoss: { [weak self] in self?.withdrawAll() })
        context.console.note("listening for requests on \(topic.quoted)")
    }

    func run(until deadline: Instant?) throws {
        while !deadline.hasPassed {
            startJobs()
            let wakeup = (running.map(\.job.deadline) + [deadline]).compactMap { $0 }.min()
            let interests = running.flatMap(\.job.interests) + leftoverPipes.map(\.interest)
            var activity = try daemon?.next(until: wakeup, orForAny: interests)
            // A command that writes without end must not keep the daemon from being heard.
            if case .otherReady = activity { activity = try daemon?.next(until: .zero) }
            switch activity {
            case .event(let event): try handle(event)
            case .reply(let call, let outcome): confirm(call, outcome)
            default: break
            }
            try advanceJobs()
        }
        withdrawAll()
        while let wakeup = running.first?.job.deadline {
            try Poll.wait(for: running.flatMap(\.job.interests), until: wakeup)
            try advanceJobs()
        }
    }

    private func handle(_ event: DaemonEvent) throws {
        switch try event.content {
        case .request(let incoming):
            let request = Request(id: incoming.caller.id, input: try CommandInput(event))
            let bytes = waiting.reduce(request.input.body.count) { $0 + $1.input.body.count }
            guard waiting.count < Self.maxWaiting, bytes <= Self.maxWaitingBytes else {
                return refuse(request, .busy, "too many requests are waiting")
            }
            waiting.append(request)
        case .requestCancelled(let id):
            waiting.removeAll { $0.id == id }
            for (request, job) in running where request.id == id { job.withdraw() }
        default: break
        }
    }

    private func withdrawAll() {
        waiting = []
        answered = [:]
        for (_, job) in running { job.withdraw() }
    }

    private func startJobs() {
        while !waiting.isEmpty, running.count + answered.count < maxJobs {
            let request = waiting.removeFirst()
            do {
                running.append(
                    (request, try ResponseJob(command, for: request.input, console: context.console)))
            } catch {
                refuse(request, error.code == ENOENT ? .notFound : .cannotRun, error.description)
            }
        }
    }

    private func advanceJobs() throws {
        for (request, job) in running {
            guard let outcome = try job.advance() else { continue }
            running.removeAll { $0.job === job }
            leftoverPipes.append(job.errors)
            switch outcome {
            case .answered(let ending, let output, let errorOutput):
                answer(Reply(request: request, status: ending.status, body: output, errorOutput: errorOutput))
            case .tooLarge:
                refuse(request, .tooLarge, PeerError.overMessageLimit("the command's output").message)
            case .withdrawn: break
            }
        }
        for pipe in leftoverPipes { try pipe.advance() }
        leftoverPipes = leftoverPipes.filter { !$0.isClosed }.suffix(Self.maxLeftoverPipes)
    }

    private func answer(_ reply: Reply) { if let call = submit(reply) { answered[call] = reply } }

    private func confirm(_ call: Int, _ outcome: Result<JSONObject, CallFailure>) {
        guard var reply = answered.removeValue(forKey: call), case .failure(let failure) = outcome else {
            return
        }
        switch ReplyFallback(after: failure.error.name, hasErrorOutput: !reply.errorOutput.isEmpty) {
        case .drop: break
        case .resendWithoutErrorOutput:
            reply.errorOutput = []
            answer(reply)
        case .report(let status): refuse(reply.request, status, failure.error.message)
        }
    }

    private func refuse(_ request: Request, _ status: ResponderStatus, _ reason: String) {
        context.console.note("\(request.input.title): \(reason)")
        let body = Array("peerctl respond: \(reason)\n".utf8)
        _ = submit(Reply(request: request, status: Int(status.rawValue), body: body))
    }

    private func submit(_ reply: Reply) -> Int? {
        daemon?.client?.submit(
            Call(Methods.requestReply) {
                $0.id = reply.request.id
                $0.exitStatus = reply.status
                $0.body = reply.body
                $0.errorOutput = reply.errorOutput
            })
    }
}
