internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model

/// A control connection that many tasks may use at once. It opens at the first call, and closes with its
/// last owner. It reads only while a task waits, so a slow reader pushes back on the daemon.
actor AsyncConnection {
    private typealias Waiter = CheckedContinuation<Result<JSONObject, CallFailure>, Never>

    nonisolated let address: DaemonAddress
    private let reopens: Bool
    private let onEvent: (@Sendable (JSONObject) -> Void)?
    private var connection: Connection?
    /// Why it closed for good.
    private var failure: CallFailure?
    private var lastID = 0
    private var callers: [Int: Waiter] = [:]
    /// Kept apart until the socket has room, so that a cancelled call is never written.
    private var unwritten: [Int: (line: [UInt8], descriptor: FileDescriptor?)] = [:]
    private var lastWrittenID = 0
    private var readers: [(id: Int, waiter: Waiter)] = []
    private var events = Queue<JSONObject>()
    private var watcher: (task: Task<Void, Never>, isForWriting: Bool)?
    private var probe: Task<Void, Never>?

    /// One that `reopens` outlives the daemon's restarts, so it must hold no subscription or the like.
    /// Events go to `onEvent` if that is given, and otherwise wait for `nextEvent`.
    init(to address: DaemonAddress, reopens: Bool = false, onEvent: (@Sendable (JSONObject) -> Void)? = nil) {
        self.address = address
        self.reopens = reopens
        self.onEvent = onEvent
    }

    deinit { connection?.shutDown() }

    @discardableResult
    func call(_ call: Call, passing descriptor: FileDescriptor? = nil) async throws(PeerError) -> JSONObject {
        try await outcome(of: call, passing: descriptor).mapError(PeerError.init).get()
    }

    /// For a caller that wants a failure's details. `meanwhile` is cancelled at the reply, and any call
    /// that it makes here comes after this one.
    func outcome(
        of call: Call, passing descriptor: FileDescriptor? = nil,
        meanwhile: sending (() async -> Void)? = nil
    ) async -> Result<JSONObject, CallFailure> {
        let helper = meanwhile == nil ? nil : Task { await meanwhile?() }
        defer { helper?.cancel() }
        // The daemon may have restarted while nobody was waiting.
        if reopens, callers.isEmpty { advance() }
        return await wait { id, waiter throws(CallFailure) in
            let line = call.line(id: id, hasDescriptor: descriptor != nil)
            // The daemon's refusal could not say which call it meant, and would fail them all.
            guard line.count <= Limits.controlLineBytes else {
                let limit = ByteCount.spoken(Limits.controlLineBytes)
                throw CallFailure(.init(.tooLarge, "the call passes the limit of \(limit)"))
            }
            if connection == nil { connection = try address.connect() }
            callers[id] = waiter
            unwritten[id] = (line, descriptor)
        }
    }

    func nextEvent() async throws(PeerError) -> DaemonEvent {
        let early = Task.isCancelled ? nil : events.popFirst()
        let event =
            if let early { early } else {
                try await wait { readers.append(($0, $1)) }.mapError(PeerError.init).get()
            }
        return try translating { try DaemonEvent(event) }
    }

    /// The events that have come, and that `nextEvent` has not taken.
    func unreadEvents() throws(PeerError) -> [DaemonEvent] {
        try translating { try events.map(DaemonEvent.init) }
    }

    /// Whoever waits, now or later, gets `reason`.
    func close(because reason: CallFailure) {
        events = Queue()
        fail(reason)
    }

    private func wait(enrolling enrol: (Int, Waiter) throws(CallFailure) -> Void) async -> Result<
        JSONObject, CallFailure
    > {
        if Task.isCancelled { return .failure(.taskCancelled) }
        if let failure { return .failure(failure) }
        lastID += 1
        let id = lastID
        return await withTaskCancellationHandler {
            await withCheckedContinuation { waiter in
                do throws(CallFailure) {
                    try enrol(id, waiter)
                    advance()
                } catch {
                    waiter.resume(returning: .failure(error))
                }
            }
        } onCancel: {
            Task { await self.cancel(id) }
        }
    }

    private func cancel(_ id: Int) {
        unwritten[id] = nil
        let waiter =
            callers.removeValue(forKey: id)
            ?? readers.firstIndex { $0.id == id }.map { readers.remove(at: $0).waiter }
        waiter?.resume(returning: .failure(.taskCancelled))
        watch()
    }

    /// Does all that needs no waiting.
    private func advance() {
        do {
            try write()
            try connection?.read()
            while let line = try connection?.takeLine() { try deliver(line) }
        } catch {
            fail(error)
        }
        watch()
    }

    private func write() throws(CallFailure) {
        try connection?.write()
        while connection?.hasUnwrittenBytes == false, !unwritten.isEmpty {
            lastWrittenID += 1
            guard let (line, descriptor) = unwritten.removeValue(forKey: lastWrittenID) else { continue }
            connection?.enqueue(line, passing: descriptor)
            try connection?.write()
        }
    }

    private func deliver(_ line: DaemonLine) throws(CallFailure) {
        switch line {
        case .event(let event):
            if let onEvent {
                onEvent(event)
            } else if readers.isEmpty {
                events.append(event)
            } else {
                readers.removeFirst().waiter.resume(returning: .success(event))
            }
        case .reply(let id, let outcome):
            // With no ID, it is an error about the connection itself.
            guard let id = try? Int(json: id) else {
                _ = try outcome.get()
                return
            }
            callers.removeValue(forKey: id)?.resume(returning: outcome)
        }
    }

    private func fail(_ reason: CallFailure) {
        connection?.shutDown()
        for waiter in callers.values + readers.map(\.waiter) { waiter.resume(returning: .failure(reason)) }
        connection = nil
        callers = [:]
        unwritten = [:]
        readers = []
        if !reopens { failure = failure ?? reason }
        watch()
    }

    /// Keeps one task waiting on the socket for as long as there is a reason to.
    private func watch() {
        let isForWriting = connection?.hasUnwrittenBytes == true
        let isNeeded = !callers.isEmpty || !readers.isEmpty
        guard !isNeeded || watcher?.isForWriting != isForWriting else { return }
        watcher.take()?.task.cancel()
        guard isNeeded, let interest = connection?.interest else { return probe.take()?.cancel() ?? () }
        let task = Task {
            do throws(PeerError) {
                let isReady = try await Poller.wait(for: interest, until: SystemClock.now + address.patience)
                guard !Task.isCancelled else { return }
                watcher = nil
                if isReady { probe.take()?.cancel() } else { startProbe() }
                advance()
            } catch {
                if !Task.isCancelled { fail(CallFailure(.init(.systemError, error.message))) }
            }
        }
        watcher = (task, isForWriting)
    }

    private func startProbe() {
        guard probe == nil else { return }
        probe = Task {
            let isFrozen = await address.isFrozen()
            guard !Task.isCancelled else { return }
            probe = nil
            if isFrozen { fail(.silence(at: address.path, lasting: address.patience)) }
        }
    }
}
