import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `send-file`, several paths at once. Our end, by Ctrl-C or otherwise, cancels what is under way.
final class FileSender {
    private struct Job {
        let source: FileSource
        var pump: SourcePump?
        var attempt = 1
        /// Why we cut its bytes short, which says more than the daemon can.
        var problem: PeerError?
    }

    /// Enough for small files to share round trips and syncs.
    private static let maxJobs = 32
    /// As many offers as a peer keeps for one guest.
    private static let maxOffers = 8
    /// More would only share the link, and take the receiver's places from the small ones.
    private static let maxLargeJobs = 2
    private static let largeBytes: Int64 = 8 << 20
    /// After one of these, the paths not yet started would fare no better.
    private static let finalErrors: [PeerError.Name] = [
        .peerNotFound, .peerAmbiguous, .peerKeyChanged, .peerUnreachable, .timeout, .notTrusted, .stopping,
    ]

    private let client: Client
    private let params: JSONObject
    private var report: SendReport
    private var small = Queue<FileSource>()
    private var large = Queue<FileSource>()
    /// By call.
    private var jobs: [Int: Job] = [:]
    private var hasGivenUp = false

    init(_ sources: [FileSource], params: JSONObject, client: Client, in context: Context) {
        (self.params, self.client) = (params, client)
        report = SendReport(of: sources, isQueueing: params["queue"] == true.json, in: context)
        for source in sources {
            if Self.isLarge(source) { large.append(source) } else { small.append(source) }
        }
    }

    func run() throws {
        defer { report.progress.erase() }
        while true {
            startJobs()
            if jobs.isEmpty { return try report.conclude(untried: small.count + large.count) }
            let interests = jobs.values.map { $0.pump?.interest }
            var activity = try client.next(until: report.progress.nextDrawing, orForAny: interests)
            if case .otherReady = activity {
                try pump()
                // A pump that is always ready must not keep the daemon from being heard.
                activity = try client.next(until: .zero)
            }
            switch activity {
            case .event(let event): try report.follow(event)
            case .reply(let call, let outcome): try finish(call, outcome)
            case .otherReady, .timedOut: break
            }
            report.progress.drawIfDue()
        }
    }

    private static func isLarge(_ source: FileSource) -> Bool { source.size ?? .max >= largeBytes }

    private func startJobs() {
        let limit = report.sent > 0 && !report.hasSeenOffer ? Self.maxJobs : Self.maxOffers
        while !hasGivenUp, jobs.count < limit {
            guard let source = large.first.map(hasRoom) == true ? large.popFirst() : small.popFirst() else {
                return
            }
            start(source, attempt: 1)
        }
    }

    /// A connection can have only one source of no size, since `file.end` names none.
    private func hasRoom(forLarge source: FileSource) -> Bool {
        jobs.values.count { Self.isLarge($0.source) } < Self.maxLargeJobs
            && (source.size != nil || jobs.values.allSatisfy { $0.source.size != nil })
    }

    private func start(_ source: FileSource, attempt: Int, retryOf id: String? = nil) {
        do throws(SystemError) {
            let (descriptor, pump) = try source.start()
            let params = params.appending(source.params).appending(id.map { ["retry_of": $0] } ?? [:])
            let call = client.submit("file.send", params, passing: descriptor)
            jobs[call] = Job(source: source, pump: pump, attempt: attempt)
        } catch {
            report.fail(source, CallFailure(error))
        }
    }

    private func pump() throws {
        let pumps = jobs.compactMap { call, job in job.pump.map { (call, $0) } }
        let ready = try Poll.wait(for: pumps.map(\.1.interest), until: .zero)
        for ((call, pump), isReady) in zip(pumps, ready) where isReady {
            do throws(PeerError) {
                let state = try pump.advance()
                if state != .running { jobs[call]?.pump = nil }
                if state == .complete, jobs[call]?.source.size == nil { _ = client.submit("file.end", [:]) }
            } catch {
                // With no size to fall short of, only closing the connection calls it off.
                guard jobs[call]?.source.size != nil else { throw error }
                jobs[call]?.pump = nil
                jobs[call]?.problem = error
            }
        }
    }

    /// The reply to `file.end` is passed over: that to `file.send` tells the outcome.
    private func finish(_ call: Int, _ outcome: Result<JSONObject, CallFailure>) throws {
        guard let job = jobs.removeValue(forKey: call) else { return }
        switch outcome {
        case .success(let result): try report.succeed(job.source, result)
        case .failure(let failure):
            if job.problem == nil, job.source.deservesRetry(after: failure, attempt: job.attempt) {
                return start(
                    job.source, attempt: job.attempt + 1, retryOf: try? failure.details.optional("id"))
            }
            let isFinal = failure.outcomes.count <= 1 && Self.finalErrors.contains(failure.error.name)
            hasGivenUp = hasGivenUp || isFinal
            let cause = CallFailure(job.problem ?? failure.error, details: failure.details)
            // An offer that runs out names no path, and may be the only one that did.
            report.fail(job.source, cause, isAboutPeer: isFinal && !report.hasSeenOffer)
        }
    }
}
