import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `send --lines`: reads, sends and collects receipts all at once.
final class LineSender {
    private let context: Context
    private let client: Client
    private var parameters: SendParameters
    private let replyTimeout: Duration
    private var window: SendWindow
    private var lineNumber = 0
    private var input: InputLines
    /// Why unreliable or published lines are failing, while they are.
    private var outage: CallFailure?
    private var firstOutage: CallFailure?
    /// What has been said of members that were left out, which is not said again for each line.
    private var noted: Set<String> = []
    /// The last reply, or the send that ended a pause.
    private var lastProgress = SystemClock.now

    /// If `parameters` have a key, line N gets the key `key/N`.
    init(_ parameters: SendParameters, in context: Context) throws {
        self.context = context
        self.parameters = parameters
        let isUnreliable = parameters.delivery == .unreliable
        let success: SendStatus = parameters.isQueued ? .queued : isUnreliable ? .sent : .delivered
        // A timeout that the user gives runs while a line waits its turn, so then few may wait.
        let isWide = success == .delivered && parameters.recipients.to?.count != 1 && context.timeout == nil
        window = SendWindow(success: success, isWide: isWide, isPublished: parameters.isPublished)
        self.parameters.timeout = context.timeout ?? (isUnreliable ? Limits.unseenPeerWait : nil)
        // The extra byte is for a carriage return.
        input = InputLines(of: context.console, limit: Limits.messageBytes + 1)
        replyTimeout = (context.timeout ?? Limits.sendTimeout) + Client.margin
        client = try context.connect()
    }

    func run() throws {
        let failure: CallFailure?
        do { failure = try sendAll() } catch { failure = CallFailure(describing: error) }
        if let failure { throw window.report(stoppedBy: failure) }
        if let cause = firstOutage?.error, parameters.isPublished, !window.isUnreliable {
            throw PeerError(
                cause.name,
                "\(window.dropped.counting("line")) did not reach every subscriber: \(cause.message)")
        }
        if let outage, window.delivered == 0 {
            throw AlreadyReported(status: ExitStatus(outage.error.name))
        }
    }

    /// Returns the failure of the first line that failed.
    private func sendAll() throws -> CallFailure? {
        while true {
            submitLines()
            if window.isEmpty, input.hasEnded { return nil }
            if let failure = window.failure {
                collectStragglers()
                return failure
            }
            try awaitProgress()
            try printResults()
        }
    }

    private func submitLines() {
        while window.hasRoom, let line = input.next() {
            guard case .text(let body) = line, body.count <= Limits.messageBytes else {
                return window.refuse(CallFailure(.overMessageLimit("it")))
            }
            lineNumber += 1
            let call = Call(Methods.messageSend, parameters) {
                $0.key = parameters.key.map { "\($0)/\(lineNumber)" }
                $0.body = Array(body)
            }
            if window.isEmpty { lastProgress = SystemClock.now }
            window.sent(id: client.submit(call), bytes: body.count)
        }
    }

    private func awaitProgress() throws {
        // What has been submitted goes even after a failure, so a wide window is filled only
        // as the daemon reads.
        let backlog = window.isWide ? client.backlog : nil
        let more = window.hasRoom && !input.hasEnded ? backlog ?? .readable(context.console.input) : nil
        switch try client.next(until: window.isEmpty ? nil : lastProgress + replyTimeout, orFor: more) {
        case .reply(let id, let outcome):
            window.answered(id: id, with: outcome)
            lastProgress = SystemClock.now
        case .otherReady: if backlog == nil { try input.read() }
        case .timedOut: throw client.silence(lasting: replyTimeout)
        case .event: break
        }
    }

    private func printResults() throws {
        while true {
            if let result = window.popDelivered() {
                if outage.take() != nil { context.console.note("lines are being sent again") }
                for sentence in Recipients.leftOut(in: result) where noted.insert(sentence).inserted {
                    context.console.note(sentence)
                }
                try print(result)
            } else if let failure = window.popDropped() {
                let loss = parameters.isPublished ? "a subscriber is missing lines" : "dropping lines"
                if outage == nil { context.console.note("\(loss): \(failure.error.message)") }
                outage = failure
                firstOutage = firstOutage ?? failure
                try print(["error": failure])
            } else {
                return
            }
        }
    }

    private func print(_ result: JSONObject) throws { try ignoringReaderGone { try context.show(result) } }

    /// Lines behind the failed one have already left, so the report should know what became of them.
    private func collectStragglers() {
        let deadline = SystemClock.now + Client.margin
        while window.awaitsReplies, case .reply(let id, let outcome)? = try? client.next(until: deadline) {
            window.answered(id: id, with: outcome)
        }
    }
}
