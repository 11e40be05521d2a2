import Disk
import Model
import Runtime
import Store

/// Takes whole files from `.partial` to the inbox, so that each appears once, and only when it is committed.
///
/// The database first records the arrival with its name, then the file is renamed, and then its message takes
/// the record's place. A crash or a failing disk between those leaves the record, from which the rest is done
/// later. An arrival that cannot be renamed is withdrawn, and only then reported as refused.
final class Arrivals {
    typealias Completion = (Result<Placed, TransferFailure>) -> Void

    struct Placed {
        let arrival: Arrival
        /// The disk refused the name that it was sent under.
        let isNameAltered: Bool
    }

    private enum Step {
        case record
        case place(mayBePlaced: Bool)
        case announce
        case withdraw(TransferFailure)
    }

    private final class Job {
        var arrival: Arrival
        var choice: NameChoice { didSet { arrival.name = choice.name } }
        var step: Step
        var isRecorded: Bool
        var isRunning = false
        /// Whether its bytes are worth keeping if the inbox has no room.
        var isResumable = true
        /// Nil once its download has been told that the outcome is not known.
        var completion: Completion?
        /// Downloads that need to know how it ends before they start.
        var followers: [(TransferFailure?) -> Void] = []

        init(_ arrival: Arrival, choice: NameChoice, isRecorded: Bool) {
            self.arrival = arrival
            self.choice = choice
            self.isRecorded = isRecorded
            step = isRecorded ? .place(mayBePlaced: true) : .record
        }

        var key: PartialFile.Key { PartialFile.Key(sender: arrival.sender.id, token: arrival.token) }
    }

    /// With this many left over from downloads that have ended, no new download starts.
    private static let maxJobs = 64
    private static let shortestPause = Duration.seconds(1)
    private static let longestPause = Duration.seconds(60)

    /// Told of a file that arrives after its download has ended.
    var onLateArrival: ((Arrival) -> Void)?

    private let directory: ReceiveDirectory
    private let runtime: Runtime
    private let storage: Storage
    private let inbox: any ArrivalInbox
    private let workers: ReceiveWorkers
    private var jobs: [Job]
    private var pause = shortestPause
    private lazy var retry = Timer(on: runtime.loop) { [weak self] in if let self { jobs.forEach(resume) } }

    init(
        directory: ReceiveDirectory, runtime: Runtime, storage: Storage, inbox: any ArrivalInbox,
        workers: ReceiveWorkers
    )
        throws(StoreError)
    {
        self.directory = directory
        self.runtime = runtime
        self.storage = storage
        self.inbox = inbox
        self.workers = workers
        let unfinished = try storage.load { store throws(StoreError) in try store.received.arrivals() }
        jobs = unfinished.map { Job($0, choice: NameChoice($0.name), isRecorded: true) }
        jobs.forEach(resume)
    }

    /// The partial files that must be left alone.
    var partials: [PartialFile.Key] { jobs.map(\.key) }

    /// Takes over a sealed partial file. Only the error `storageFailed` leaves it open whether it arrives.
    func add(_ arrival: Arrival, choice: NameChoice, isResumable: Bool, completion: @escaping Completion) {
        let job = Job(arrival, choice: choice, isRecorded: false)
        job.isResumable = isResumable
        job.completion = completion
        jobs.append(job)
        resume(job)
    }

    /// Says whether the transfer has arrived already, once no unfinished arrival has its ID
    /// or its partial file.
    func hasArrived(
        _ id: MessageID, partial key: PartialFile.Key,
        completion: @escaping (Result<Bool, TransferFailure>) -> Void
    ) {
        if let job = jobs.first(where: {
            $0.key == key || ($0.key.sender == key.sender && $0.arrival.id == id)
        }) {
            job.followers.append { [self] error in
                if let error {
                    completion(.failure(error))
                } else {
                    hasArrived(id, partial: key, completion: completion)
                }
            }
            return resume(job)
        }
        let isFull = jobs.count(where: { $0.completion == nil }) >= Self.maxJobs
        storage.read { store throws(StoreError) in
            try store.inbox.has(key: Arrival.retryKey(for: id), from: key.sender)
        } completion: { result in
            guard isFull, case .success(false) = result else {
                return completion(result.mapError { .store($0) })
            }
            completion(.failure(.arrivalsHeldUp))
        }
    }

    private func resume(_ job: Job) {
        guard !job.isRunning else { return }
        job.isRunning = true
        run(job.step, of: job)
    }

    private func run(_ step: Step, of job: Job) {
        job.step = step
        switch step {
        case .record: record(job)
        case .place(let mayBePlaced): place(job, mayBePlaced: mayBePlaced)
        case .announce:
            inbox.add(job.arrival) { [self] error in
                if let error { suspend(job, after: .store(error)) } else { end(job, error: nil) }
            }
        case .withdraw(let cause):
            storage.write { [arrival = job.arrival] store throws(StoreError) in
                try store.received.withdraw(arrival)
            } completion: { [self] result in
                if let error = result.failure {
                    suspend(job, after: .store(error))
                } else {
                    end(job, error: cause)
                }
            }
        }
    }

    private func record(_ job: Job) {
        inbox.reserve(job.arrival) { [self] result in
            if case .success(true) = result {
                job.isRecorded = true
                return run(.place(mayBePlaced: false), of: job)
            }
            let error = result.failure.map(TransferFailure.store) ?? .inboxFull
            // A commit that failed on a faulty disk may yet be found there after a restart.
            guard job.isRecorded || error.name == .storageFailed else { return end(job, error: error) }
            run(.withdraw(error), of: job)
        }
    }

    private func place(_ job: Job, mayBePlaced: Bool) {
        let directory = directory.formerly(at: job.arrival.directory)
        workers.naming(in: job.key.sender).run {
            [key = job.key, isFolder = job.arrival.isFolder, choice = job.choice] in
            try directory.place(key, isFolder: isFolder, as: choice, mayBePlaced: mayBePlaced)
        } completion: { [self] result in
            switch result {
            case .success(.placed): run(.announce, of: job)
            case .success(.needsName(let choice)):
                job.choice = choice
                run(.record, of: job)
            case .success(.failed(let error)): run(.withdraw(.disk(error)), of: job)
            case .failure(let error):
                job.step = .place(mayBePlaced: true)
                suspend(job, after: error)
            }
        }
    }

    private func suspend(_ job: Job, after cause: TransferFailure) {
        job.isRunning = false
        if retry.deadline == nil {
            retry.fire(after: pause)
            pause = min(pause * 2, Self.longestPause)
        }
        runtime.log(
            .warning, "the arrival of \(job.arrival.sentName) is held up, and is tried again: \(cause.detail)"
        )
        let error = TransferFailure.undecided(cause)
        job.completion.take()?(.failure(error))
        tellFollowers(of: job, error)
    }

    private func end(_ job: Job, error: TransferFailure?) {
        jobs.removeAll { $0 === job }
        if jobs.isEmpty { pause = Self.shortestPause }
        if let error {
            let directory = directory.formerly(at: job.arrival.directory)
            let keepsBytes = job.isResumable && error.name == .peerFull
            workers.partial(job.key).run { [key = job.key] in
                try directory.discard(key, keepingBytes: keepsBytes)
            }
            job.completion.take()?(.failure(error))
        } else if let completion = job.completion.take() {
            completion(.success(Placed(arrival: job.arrival, isNameAltered: job.choice.isAltered)))
        } else {
            onLateArrival?(job.arrival)
        }
        tellFollowers(of: job, nil)
    }

    private func tellFollowers(of job: Job, _ error: TransferFailure?) {
        let followers = job.followers
        job.followers = []
        for follower in followers { follower(error) }
    }
}
