import ControlClient
import ControlProtocol
import Glibc
import Linux
import Model

/// Runs `respond`: a command for each request, a few at once.
final class Responder {
    /// The exit statuses of answers that the command did not give, after sysexits.h and the shell.
    private enum Excuse: Int {
        case busy = 75
        case tooLarge = 125
        case cannotRun = 126
        case notFound = 127
    }

    private struct Request {
        let id: JSON?
        let input: CommandInput
    }

    /// Requests cannot be left unread, because withdrawals come behind them. Past these they are refused.
    private static let maxWaiting = 1024
    private static let maxWaitingBytes = 32 << 20

    private let context: Context
    private let command: UserCommand
    private let maxJobs: Int
    private var daemon: LastingClient?
    private var waiting: [Request] = []
    private var running: [(request: Request, job: ResponseJob)] = []
    /// Answers that the daemon has yet to take, by call. Each still counts as a job, as it holds memory.
    private var answered: [Int: Request] = [:]

    init(_ command: UserCommand, maxJobs: Int, params: JSONObject, in context: Context) throws {
        (self.command, self.maxJobs, self.context) = (command, maxJobs, context)
        daemon = try LastingClient(
            context, setUp: { _ = try $0.call("request.listen", params, patience: context.patience) },
            onLoss: { [unowned self] in withdrawAll() })
    }

    func run(until deadline: Instant?) throws {
        while deadline.map({ SystemClock.now < $0 }) ?? true {
            startJobs()
            let wakeup = (running.map(\.job.deadline) + [deadline]).compactMap { $0 }.min()
            switch try daemon?.next(until: wakeup, orForAny: running.flatMap(\.job.interests)) {
            case .event(let event): try handle(event)
            case .reply(let call, let outcome): confirm(call, outcome)
            default: break
            }
            try advanceJobs()
        }
        withdrawAll()
        while let wakeup = running.first?.job.deadline {
            try Poll.wait(for: [], until: wakeup)
            try advanceJobs()
        }
    }

    private func handle(_ event: JSONObject) throws {
        let id = event["id"]
        switch try event.member("type", as: String.self) {
        case "request":
            let request = Request(id: id, input: try CommandInput(event))
            let bytes = waiting.reduce(request.input.body.count) { $0 + $1.input.body.count }
            guard waiting.count < Self.maxWaiting, bytes <= Self.maxWaitingBytes else {
                return excuse(request, .busy, "too many requests are waiting")
            }
            waiting.append(request)
        case "request.cancelled":
            waiting.removeAll { $0.id == id }
            for (request, job) in running where request.id == id { job.withdraw() }
        default: break
        }
    }

    private func withdrawAll() {
        (waiting, answered) = ([], [:])
        for (_, job) in running { job.withdraw() }
    }

    private func startJobs() {
        while !waiting.isEmpty, running.count + answered.count < maxJobs {
            let request = waiting.removeFirst()
            do {
                running.append((request, try ResponseJob(command, for: request.input)))
            } catch {
                excuse(request, error.code == ENOENT ? .notFound : .cannotRun, error.description)
            }
        }
    }

    private func advanceJobs() throws {
        for (request, job) in running {
            guard let outcome = try job.advance() else { continue }
            running.removeAll { $0.job === job }
            switch outcome {
            case .answered(let ending, let output):
                if let call = reply(to: request, output, status: ending.status) { answered[call] = request }
            case .tooLarge:
                excuse(request, .tooLarge, PeerError.overMessageLimit("the command's output").message)
            case .withdrawn: break
            }
        }
    }

    /// `not_found` only means that the asker has given up.
    private func confirm(_ call: Int, _ outcome: Result<JSONObject, CallFailure>) {
        guard let request = answered.removeValue(forKey: call), case .failure(let failure) = outcome,
            failure.error.name != .notFound
        else { return }
        excuse(request, failure.error.name == .tooLarge ? .tooLarge : .busy, failure.error.message)
    }

    private func excuse(_ request: Request, _ excuse: Excuse, _ reason: String) {
        context.console.note("\(request.input.title): \(reason)")
        _ = reply(to: request, Array("peerctl respond: \(reason)\n".utf8), status: excuse.rawValue)
    }

    private func reply(to request: Request, _ body: [UInt8], status: Int) -> Int? {
        var params: JSONObject = ["id": request.id, "exit_status": status]
        params.appendBytes(body, as: "body")
        return daemon?.client?.submit("request.reply", params)
    }
}
