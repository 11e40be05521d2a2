import Linux
import Model
import Runtime

/// Threads for calls on files, shared so that a call which is slow, or never returns, holds
/// up only its own line.
///
/// The jobs of a line run in order. Each line belongs to a party, such as a peer or a file system, whose
/// lines take turns on the threads that it may have.
final class DiskPool {
    typealias Thread = any Worker<Void>
    /// Starts on the thread, and calls the closure once it is done with it.
    typealias Job = (Result<Thread, SystemError>, @escaping () -> Void) -> Void

    private final class Party {
        let key: AnyHashable
        var busyThreads = 0
        /// Those that have a job waiting and none running.
        var readyLines = Queue<AnyHashable>()

        init(key: AnyHashable) { self.key = key }
    }

    /// Each costs two descriptors. Half are kept for parties that have none. Past that, jobs wait.
    private static let maxThreads = 64
    private static let maxThreadsPerParty = 8
    /// After this long, all idle threads but one are ended.
    private static let idleTime = Duration.seconds(5)

    private let loop: any EventLoop
    /// What waits in each line that is ready or running.
    private var lines: [AnyHashable: Queue<Job>] = [:]
    private var parties: [Party] = []
    private var idleThreads: [Thread] = []
    private var busyThreads = 0
    private lazy var idleTimer = Timer(on: loop) { [weak self] in
        if let self { idleThreads = Array(idleThreads.suffix(1)) }
    }

    init(loop: any EventLoop) { self.loop = loop }

    /// A line must always be given with the same party.
    func worker(line: some Hashable, of party: some Hashable) -> DiskWorker {
        DiskWorker { [self] in add($0, to: line, of: party) }
    }

    private func add(_ job: @escaping Job, to line: AnyHashable, of key: AnyHashable) {
        if lines[line] == nil {
            if !parties.contains(where: { $0.key == key }) { parties.append(Party(key: key)) }
            parties.first { $0.key == key }?.readyLines.append(line)
        }
        lines[line, default: Queue()].append(job)
        startJobs()
    }

    private func startJobs() {
        while let party = parties.filter(mayStart).min(by: { $0.busyThreads < $1.busyThreads }) {
            let thread = Result { () throws(SystemError) -> Thread in
                if let idle = idleThreads.popLast() { return idle }
                return try loop.makeWorker(state: ())
            }
            // With no new thread to be had, a job fails only if there is none to wait for.
            guard thread.failure == nil || busyThreads == 0, let line = party.readyLines.popFirst(),
                let job = lines[line]?.popFirst()
            else { return }
            party.busyThreads += 1
            busyThreads += 1
            let done = { [self] in finished(line, of: party, on: try? thread.get()) }
            if thread.failure == nil { job(thread, done) } else { loop.afterThisEvent { job(thread, done) } }
        }
    }

    private func mayStart(_ party: Party) -> Bool {
        !party.readyLines.isEmpty && party.busyThreads < Self.maxThreadsPerParty
            && busyThreads < (party.busyThreads == 0 ? Self.maxThreads : Self.maxThreads / 2)
    }

    private func finished(_ line: AnyHashable, of party: Party, on thread: Thread?) {
        party.busyThreads -= 1
        busyThreads -= 1
        if lines[line]?.isEmpty == false { party.readyLines.append(line) } else { lines[line] = nil }
        parties.removeAll { $0.busyThreads == 0 && $0.readyLines.isEmpty }
        if let thread { idleThreads.append(thread) }
        startJobs()
        if idleThreads.count > 1 { idleTimer.fire(noLaterThan: loop.now + Self.idleTime) }
    }
}
