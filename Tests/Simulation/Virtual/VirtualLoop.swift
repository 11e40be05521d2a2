import Glibc
import Linux
import Model
import Runtime

/// The loop of one process, on the scheduler's time. Its workers run inline, each job as an event of its own.
final class VirtualLoop: EventLoop {
    let scheduler: Scheduler
    let bootID: String
    /// Nil for the users' loop.
    let disk: VirtualDisk?
    /// False once the process has ended.
    var isAlive = true
    var frozenUntil = Instant.zero
    /// How far the wall clock is from the true date.
    var dateError = Duration.zero

    private let bootTime: Instant
    private var deferred: [() -> Void] = []

    init(scheduler: Scheduler, bootTime: Instant = .zero, disk: VirtualDisk? = nil) {
        self.scheduler = scheduler
        self.bootTime = bootTime
        self.disk = disk
        bootID = "boot-\(bootTime.microseconds)"
    }

    /// The true date, which starts in 2025.
    static func date(at time: Instant) -> Timestamp {
        Timestamp(unixMilliseconds: 1_750_000_000_000 + time.microseconds / 1000)
    }

    var now: Instant { .zero + (scheduler.now - bootTime) }
    var date: Timestamp { Self.date(at: scheduler.now + dateError) }
    var isRunning: Bool { isAlive && scheduler.now >= frozenUntil }

    func randomBits() -> UInt64 { scheduler.random.next() }

    func afterThisEvent(_ work: @escaping () -> Void) { deferred.append(work) }

    func makeAlarm(_ handler: @escaping () -> Void) -> any Alarm {
        VirtualAlarm(loop: self, handler: handler)
    }

    func watch(_ descriptor: FileDescriptor, for interest: Readiness, handler: @escaping (Readiness) -> Void)
        -> any Watch
    {
        let watch = VirtualWatch(descriptor, interest: interest, loop: self, handler: handler)
        scheduler.add(watch)
        return watch
    }

    func makeWorker<State>(state: sending State) -> any Worker<State> {
        VirtualWorker(state: state, loop: self)
    }

    /// Runs `handler` as an event of this process, after `delay`, or when it thaws.
    func post(after delay: Duration = .zero, _ handler: @escaping () -> Void) {
        scheduler.after(delay) { [self] in
            if isRunning {
                dispatch(handler)
            } else if isAlive {
                post(after: frozenUntil - scheduler.now, handler)
            }
        }
    }

    func dispatch(_ handler: () -> Void) {
        let outer = VirtualDisk.current
        VirtualDisk.current = disk
        handler()
        while !deferred.isEmpty, isAlive {
            let batch = deferred
            deferred = []
            for work in batch { work() }
        }
        VirtualDisk.current = outer
        scheduler.needsPoll = true
    }
}

private final class VirtualAlarm: Alarm {
    private let loop: VirtualLoop
    private let handler: () -> Void
    private var generation = 0

    init(loop: VirtualLoop, handler: @escaping () -> Void) {
        self.loop = loop
        self.handler = handler
    }

    func set(_ deadline: Instant?) {
        generation += 1
        guard let deadline else { return }
        // A real timer is never exactly on time either.
        let delay = max(deadline - loop.now, .zero) + .microseconds(20)
        loop.post(after: delay) { [weak self, generation] in
            if self?.generation == generation { self?.handler() }
        }
    }
}

final class VirtualWatch: Watch {
    let loop: VirtualLoop
    var interest: Readiness
    var isPaused = false

    private let descriptor: FileDescriptor
    private let handler: (Readiness) -> Void

    init(
        _ descriptor: FileDescriptor, interest: Readiness, loop: VirtualLoop,
        handler: @escaping (Readiness) -> Void
    ) {
        self.descriptor = descriptor
        self.interest = interest
        self.loop = loop
        self.handler = handler
    }

    var isActive: Bool { !isPaused && loop.isRunning }
    var request: pollfd { pollfd(fd: descriptor.raw, events: Int16(interest.rawValue), revents: 0) }

    func report(_ events: Readiness) {
        let wanted = events.intersection(interest.union(.broken))
        if isActive, !wanted.isEmpty { loop.dispatch { handler(wanted) } }
    }
}

private final class VirtualWorker<State>: Worker {
    private let state: State
    private let loop: VirtualLoop
    /// Each does its job and gives its completion.
    private var jobs = Queue<() -> () -> Void>()
    private var isBusy = false

    init(state: State, loop: VirtualLoop) {
        self.state = state
        self.loop = loop
    }

    func run<Value: Sendable>(
        _ job: @escaping @Sendable (State) -> Value, completion: @escaping (Value) -> Void
    ) {
        jobs.append { [state] in
            let value = job(state)
            return { completion(value) }
        }
        startNext()
    }

    func runNow<Value: Sendable>(_ job: @Sendable (State) -> Value) -> Value { job(state) }

    /// Time passes both before a job and after it, so other events, and a crash, can come on either side.
    private func startNext() {
        guard !isBusy, let job = jobs.popFirst() else { return }
        isBusy = true
        loop.post(after: loop.disk?.latency ?? .zero) { [self] in
            let completion = job()
            loop.post(after: loop.disk?.latency ?? .zero) { [self] in
                isBusy = false
                completion()
                startNext()
            }
        }
    }
}
