import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `send-file`, several paths at once. Our end, by Ctrl-C or otherwise, cancels what is under way.
final class FileSender {
    private struct Job {
        let source: FileSource
        var pump: SourcePump?
        var sending: FileSending
    }

    /// Enough for small files to share round trips and syncs.
    private static let maxJobs = 32
    /// As many offers as a peer keeps for one guest.
    private static let maxOffers = 8
    /// More would only share the link, and take a released receiver's places from the small ones.
    private static let maxLargeJobs = 2
    private static let largeBytes: Int64 = 8 << 20
    /// After one of these, the paths not yet started would fare no better.
    private static let finalErrors: [PeerError.Name] = [
        .peerNotFound, .peerAmbiguous, .peerKeyChanged, .peerUnreachable, .timeout, .notTrusted, .stopping,
    ]

    private let client: Client
    private let parameters: FileSendParameters
    private var report: SendReport
    private var small = Queue<FileSource>()
    private var large = Queue<FileSource>()
    /// By call.
    private var jobs: [Int: Job] = [:]
    private var hasGivenUp = false

    init(_ sources: [FileSource], parameters: FileSendParameters, client: Client, in context: Context) {
        self.parameters = parameters
        self.client = client
        report = SendReport(of: sources, isQueueing: parameters.isQueued, in: context)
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
            case .reply(let call, let outcome): try handle(.replied(outcome), of: call)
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
            let sending = FileSending(
                isFolder: source.isFolder, hasSize: source.size != nil, sharesConnection: true)
            start(source, sending)
        }
    }

    /// A connection can have only one source of no size, since `file.end` names none.
    private func hasRoom(forLarge source: FileSource) -> Bool {
        jobs.values.count { Self.isLarge($0.source) } < Self.maxLargeJobs
            && (source.size != nil || jobs.values.allSatisfy { $0.source.size != nil })
    }

    private func start(_ source: FileSource, _ sending: FileSending, retryOf id: String? = nil) {
        do throws(SystemError) {
            let (descriptor, pump) = try source.start()
            let call = client.submit(source.call(with: parameters, retryOf: id), passing: descriptor)
            jobs[call] = Job(source: source, pump: pump, sending: sending)
        } catch {
            report.fail(source, CallFailure(error))
        }
    }

    private func pump() throws {
        let pumps = jobs.compactMap { call, job in job.pump.map { (call, $0) } }
        let ready = try Poll.wait(for: pumps.map(\.1.interest), until: .zero)
        for ((call, pump), isReady) in zip(pumps, ready) where isReady {
            do {
                let state = try pump.advance()
                if state != .running { jobs[call]?.pump = nil }
                if state == .complete { try handle(.sourceEnded, of: call) }
            } catch let error as PeerError {
                try handle(.sourceFailed(error), of: call)
            }
        }
    }

    private func handle(_ event: FileSending.Event, of call: Int) throws {
        guard let action = jobs[call]?.sending.handle(event), let job = jobs[call] else { return }
        if case .replied = event { jobs[call] = nil }
        switch action {
        case .retry(let id): start(job.source, job.sending, retryOf: id)
        case .confirmEnd: client.submit(Call(Methods.fileEnd))
        case .cutShort: jobs[call]?.pump = nil
        case .closeConnection(let cause): throw cause
        case .succeed(let result): try report.succeed(job.source, result)
        case .fail(let error, let details):
            let failure = CallFailure(error, details: details)
            let isFinal = failure.outcomes.count <= 1 && Self.finalErrors.contains(error.name)
            hasGivenUp = hasGivenUp || isFinal
            // An offer that runs out names no path, and may be the only one that did.
            report.fail(job.source, failure, isAboutPeer: isFinal && !report.hasSeenOffer)
        }
    }
}
