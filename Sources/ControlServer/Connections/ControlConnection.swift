import ControlProtocol
import Linux
import Model
import Runtime

/// Takes lines of a kind that it knows faster than the router would, many at once.
protocol LineDecoder: AnyObject {
    /// Carries out those at the front of `input`, within `room`, and counts them in the connection's load.
    func take(
        from input: inout LineSplitter, room: (count: Int, bytes: Int), of connection: ControlConnection)
}

/// One client. While it has too much in hand, or does not read, its requests are left unread.
final class ControlConnection {
    /// What a stalled client has lost.
    enum Loss { case line, connection }

    private static let maxCalls = 8192
    private static let maxCallBytes = 16 << 20
    /// Descriptors that no request has claimed. Any more are closed.
    private static let maxDescriptors = 64
    /// A client that has read nothing for this long has stalled.
    private static let readerTimeout = Duration.seconds(5)
    /// A line has stalled once `lineStepBytes` more of it have not come in this time.
    private static let lineTimeout = Duration.seconds(2)
    private static let lineStepBytes: Int64 = 16 << 10

    let user: LocalUser
    /// No other connection has had it since the daemon started.
    var number = 0
    /// For the replies that are being made for this client.
    let account: MemoryAccount
    let memory: ClientMemory
    private(set) var hasSpoken = false
    var decoder: (any LineDecoder)?
    var laggingSends: LaggingSends?
    /// It expects events, so it stays open after the client has closed its writing side.
    var isListening = false
    /// A call that will answer with much holds up the calls after it, so that they do not all at once.
    var isHeld = false { didSet { task.schedule() } }

    private let loop: any EventLoop
    private let router: Router
    private var socket: FileDescriptor?
    private var watch: (any Watch)?
    private var input = LineSplitter()
    private let inputMemory: InputMemory
    private var lastLineProgress = Instant.zero
    private var hasInputEnded = false
    private(set) var isOutputBroken = false
    private var unsent = OutputQueue()
    private let unsentClaim: MemoryClaim
    private var lastProgress = Instant.zero
    private var calls: [Int: AnyCall] = [:]
    private var callCount = 0
    /// Of the calls under way, and of the decoder's requests, which have no `Call`.
    private var load = (count: 0, bytes: 0)
    /// Each with how many bytes had been read once it had come.
    private var descriptors = Queue<(descriptor: FileDescriptor, offset: Int64)>()
    private var bytesRead: Int64 = 0
    private var closeHandlers: [Int: () -> Void] = [:]
    private var closeHandlerCount = 0
    private var roomHandlers: [() -> Void] = []
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.advance() }

    init(
        _ socket: FileDescriptor, of user: LocalUser, router: Router, memory: ClientMemory,
        loop: any EventLoop
    )
        throws(SystemError)
    {
        self.socket = socket
        self.router = router
        self.memory = memory
        self.loop = loop
        account = MemoryAccount(in: memory.budget)
        inputMemory = InputMemory(memory: memory)
        unsentClaim = MemoryClaim(on: memory.output)
        self.user = user
        watch = try loop.watch(socket, for: .readable) { [weak self] in self?.handle($0) }
        inputMemory.onGrant = { [weak self] in self?.resumeReading() }
    }

    /// Events wait, or are dropped, while this is true.
    var isBacklogged: Bool {
        unsent.count >= ClientMemory.leastUnsentBytes && unsent.count >= memory.unsentAllowance
    }

    /// How many bytes more would make it backlogged.
    var roomForEvents: Int { memory.unsentAllowance - unsent.count }

    /// Even what cannot wait is refused while this is true.
    var isOverwhelmed: Bool { isBacklogged && unsent.count >= min(Limits.controlLineBytes, memory.freeBytes) }

    /// It has no room but is reading, so it is worth waiting for.
    func isSlow(now: Instant) -> Bool { isBacklogged && now - lastProgress < Self.readerTimeout }

    func write(_ type: EventType, _ payload: some Record) {
        write(DaemonLine.event(type.event(payload)).json.line)
    }

    func write(_ lines: [UInt8]) {
        guard lines.count < OutputQueue.leastSharedBytes else { return write(memory.share(lines)) }
        enqueue { $0.append(lines) }
    }

    func write(_ lines: SharedBytes, range: Range<Int>? = nil) {
        enqueue { $0.append(range ?? lines.bytes.indices, of: lines) }
    }

    func write(by append: (inout [UInt8]) -> Void) { enqueue { $0.append(by: append) } }

    func began(_ call: AnyCall) {
        callCount += 1
        call.number = callCount
        calls[callCount] = call
        began(count: 1, bytes: call.requestBytes)
    }

    func finished(_ call: AnyCall) {
        if calls.removeValue(forKey: call.number) != nil {
            finished(count: 1, bytes: call.requestBytes)
        }
    }

    func began(count: Int, bytes: Int) { load = (load.count + count, load.bytes + bytes) }

    func finished(count: Int, bytes: Int) {
        load = (load.count - count, load.bytes - bytes)
        task.schedule()
    }

    var hasUnreadInput: Bool { input.bufferedBytes > 0 }

    /// Returns a key for `forgetCloseHandler`.
    @discardableResult
    func whenClosed(_ handler: @escaping () -> Void) -> Int {
        closeHandlerCount += 1
        closeHandlers[closeHandlerCount] = handler
        return closeHandlerCount
    }

    /// Closes the connection if a change of the rules makes `holds` false. A client that comes
    /// back is checked anew.
    func close(unless holds: @escaping () -> Bool) {
        let permit = user.permit(while: holds) { [weak self] in self?.close() }
        whenClosed { withExtendedLifetime(permit) {} }
    }

    /// The handler is called after each round of work that leaves the connection with room for events.
    func whenThereIsRoom(_ handler: @escaping () -> Void) { roomHandlers.append(handler) }

    func forgetCloseHandler(_ key: Int?) { if let key { closeHandlers[key] = nil } }

    func takeDescriptor() -> FileDescriptor? { descriptors.popFirst()?.descriptor }

    /// Nothing but the one call is under way, so the bytes that follow it cannot be mistaken.
    var canDetach: Bool {
        flush()
        return load.count == 1 && unsent.isEmpty && !isListening
    }

    func detach() -> (socket: FileDescriptor, unread: [UInt8])? {
        guard let socket else { return nil }
        // A watch lives on while its handler runs, and epoll takes a descriptor only once.
        watch?.isPaused = true
        defer { close() }
        return (socket, input.takeRest())
    }

    func stopReading() {
        input = LineSplitter()
        releaseInput()
        hasInputEnded = true
        task.schedule()
    }

    /// At most how much memory closing it would free.
    var heldBytes: Int { inputMemory.heldBytes + unsent.retainedBytes }

    /// Goes on with a line that waits for a reservation, if its allowance has grown to fit it.
    func retryReading() {
        if inputMemory.isWaiting, inputMemory.room(after: input.bufferedBytes) > 0 { resumeReading() }
    }

    /// Drops a line that has stopped coming, or closes the connection if it has stopped being read.
    func giveWayIfStalled() -> Loss? {
        // The loop may have been too busy to notice progress, so each is tried once more.
        if isReading, inputMemory.heldBytes > unsent.retainedBytes {
            guard loop.now - lastLineProgress >= Self.lineTimeout else { return nil }
            task.schedule()
            guard !read(upTo: Int(Self.lineStepBytes)), !hasInputEnded else { return nil }
            memory.longLines.noteStall()
            input.skipLine()
            releaseInput()
            let error = memory.budget.shortage("a line that had stopped coming was dropped")
            write(DaemonLine.reply(id: .null, .failure(CallFailure(error))).json.line)
            return .line
        }
        guard !unsent.isEmpty, loop.now - lastProgress >= Self.readerTimeout else { return nil }
        task.schedule()
        flush()
        guard isBacklogged || unsent.retainedBytes > inputMemory.heldBytes,
            loop.now - lastProgress >= Self.readerTimeout
        else { return nil }
        close()
        return .connection
    }

    func close() {
        guard socket.take() != nil else { return }
        watch = nil
        input = LineSplitter()
        releaseInput()
        breakOutput()
        let abandoned = calls.values
        let handlers = closeHandlers.sorted { $0.key < $1.key }.map(\.value)
        calls = [:]
        closeHandlers = [:]
        roomHandlers = []
        descriptors = Queue()
        decoder = nil
        for call in abandoned { call.abandon() }
        for handler in handlers { handler() }
    }

    private func breakOutput() {
        isOutputBroken = true
        unsent = OutputQueue()
        unsentClaim.bytes = 0
    }

    private func enqueue(_ append: (inout OutputQueue) -> Void) {
        guard !isOutputBroken else { return }
        if unsent.isEmpty { lastProgress = loop.now }
        task.schedule()
        append(&unsent)
        // One event may write to every client, so the count cannot always wait for `flush`.
        if unsent.ownFootprint - unsentClaim.bytes >= ClientMemory.leastUnsentBytes {
            unsentClaim.bytes = unsent.ownFootprint
        }
    }

    private var isReading: Bool { watch?.interest.contains(.readable) == true }

    private func releaseInput() {
        input.shrink()
        inputMemory.shrank(to: input.footprint)
    }

    private func resumeReading() {
        lastLineProgress = loop.now
        task.schedule()
    }

    /// As `LaggingSends.add`.
    func excuse(count: Int, bytes: Int, overheadBytes: Int) -> LaggingSends.Entry? {
        task.schedule()
        return laggingSends?.add(count: count, bytes: bytes, overheadBytes: overheadBytes)
    }

    private var room: (count: Int, bytes: Int) {
        let excused = laggingSends?.excused ?? (count: 0, bytes: 0)
        return (Self.maxCalls + excused.count - load.count, Self.maxCallBytes + excused.bytes - load.bytes)
    }

    private var takesRequests: Bool { !isHeld && !isBacklogged && room.count > 0 && room.bytes > 0 }

    private func handle(_ events: Readiness) {
        // The client has gone, but what it sent before that is still carried out.
        if !events.isDisjoint(with: .broken) {
            breakOutput()
            // No more can come than the kernel holds, so its end need not wait for memory.
            while inputMemory.isWaiting, !hasInputEnded, read(upTo: 256 << 10) {}
        }
        if events != .writable, isReading { read() }
        task.schedule()
    }

    /// Returns whether the input has changed. Without a limit, it reads what there is memory for.
    @discardableResult
    private func read(upTo limit: Int? = nil) -> Bool {
        let limit = limit ?? inputMemory.room(after: input.bufferedBytes)
        do {
            guard limit > 0, let (bytes, passed) = try socket?.receive(upTo: limit) else { return false }
            if bytesRead % Self.lineStepBytes + Int64(bytes.count) >= Self.lineStepBytes {
                lastLineProgress = loop.now
            }
            bytesRead += Int64(bytes.count)
            for descriptor in passed where descriptors.count < Self.maxDescriptors {
                descriptors.append((descriptor, bytesRead))
            }
            input.append(bytes)
            hasInputEnded = bytes.isEmpty
        } catch {
            hasInputEnded = true
        }
        if hasInputEnded { input.finish() }
        inputMemory.grew(to: input.footprint)
        return true
    }

    private func advance() {
        flush()
        var needsInput = false
        let bufferedBytes = input.bufferedBytes
        while socket != nil, takesRequests, !needsInput {
            if let decoder, descriptors.isEmpty, !user.isLimited {
                decoder.take(from: &input, room: room, of: self)
                guard takesRequests else { break }
            }
            guard var line = input.next() else {
                needsInput = true
                continue
            }
            hasSpoken = true
            // The handler may need the line's memory for its body.
            if inputMemory.isReserved { releaseInput() }
            router.dispatch(&line, from: self)
            // One that its own line did not take must not pass for a later request's.
            while let first = descriptors.first, first.offset <= bytesRead - Int64(input.bufferedBytes) {
                _ = descriptors.popFirst()
            }
        }
        guard socket != nil else { return }
        if input.bufferedBytes < bufferedBytes { releaseInput() }
        flush()
        if !isBacklogged { for handler in roomHandlers { handler() } }
        let isFinished = isOutputBroken || (load.count == 0 && unsent.isEmpty && !isListening)
        if hasInputEnded, input.bufferedBytes == 0, isFinished { return close() }
        if !needsInput, takesRequests { task.schedule() }
        var interest: Readiness = unsent.isEmpty ? [] : .writable
        if needsInput, !hasInputEnded, !inputMemory.isWaiting { interest.insert(.readable) }
        watch?.interest = interest
        watch?.isPaused = isOutputBroken && interest.isEmpty
    }

    func flush() {
        guard let socket, !unsent.isEmpty else { return }
        do {
            while !unsent.isEmpty {
                let offered = unsent.front.count
                let count = try socket.send(unsent.front)
                unsent.consume(count)
                if count > 0 { lastProgress = loop.now }
                if count < offered { break }
            }
            unsent.shrink()
            unsentClaim.bytes = unsent.ownFootprint
        } catch {
            breakOutput()
        }
    }
}
