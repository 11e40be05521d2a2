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
    private static let maxCalls = 8192
    private static let maxCallBytes = 16 << 20
    private static let maxUnsentBytes = 1 << 20
    /// Descriptors that no request has claimed. Any more are closed.
    private static let maxDescriptors = 64
    private static let patience = Duration.seconds(5)

    let user: UInt32
    /// No other connection has had it since the daemon started.
    var number = 0
    private(set) var hasSpoken = false
    var decoder: (any LineDecoder)?
    /// It expects events, so it stays open after the client has closed its writing side.
    var isListening = false
    /// A call that will answer with much holds up the calls after it, so that they do not all at once.
    var isHeld = false { didSet { task.schedule() } }

    private let loop: any EventLoop
    private let router: Router
    private var socket: FileDescriptor?
    private var watch: (any Watch)?
    private var input = LineSplitter()
    private var hasInputEnded = false
    private(set) var isOutputBroken = false
    private var unsent = ByteQueue()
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

    init(_ socket: FileDescriptor, router: Router, loop: any EventLoop) throws(SystemError) {
        self.socket = socket
        self.router = router
        self.loop = loop
        user = try UnixSocket.peerUser(of: socket)
        watch = try loop.watch(socket, for: .readable) { [weak self] in self?.handle($0) }
    }

    /// Events wait, or are dropped, while this is true.
    var isBacklogged: Bool { unsent.count >= Self.maxUnsentBytes }

    /// Even what cannot wait is refused while this is true.
    var isOverwhelmed: Bool { unsent.count >= Limits.controlLineBytes }

    /// It has no room but is reading, so it is worth waiting for.
    func isSlow(now: Instant) -> Bool { isBacklogged && now - lastProgress < Self.patience }

    func write(_ type: EventType, _ payload: some Record) {
        write(DaemonLine.event(type.event(payload)).json.line)
    }

    func write(_ lines: [UInt8]) { if prepareToWrite() { unsent.append(lines) } }

    func write(by append: (inout [UInt8]) -> Void) { if prepareToWrite() { unsent.append(by: append) } }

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
        hasInputEnded = true
        task.schedule()
    }

    func close() {
        guard socket.take() != nil else { return }
        watch = nil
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
        unsent = ByteQueue()
    }

    private func prepareToWrite() -> Bool {
        guard !isOutputBroken else { return false }
        if unsent.isEmpty { lastProgress = loop.now }
        task.schedule()
        return true
    }

    private var takesRequests: Bool {
        !isHeld && !isBacklogged && load.count < Self.maxCalls && load.bytes < Self.maxCallBytes
    }

    private func handle(_ events: Readiness) {
        // The client has gone, but what it sent before that is still carried out.
        if !events.isDisjoint(with: .broken) { breakOutput() }
        if events != .writable, watch?.interest.contains(.readable) == true { read() }
        task.schedule()
    }

    private func read() {
        do {
            guard let (bytes, passed) = try socket?.receive(upTo: 256 << 10) else { return }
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
    }

    private func advance() {
        flush()
        var needsInput = false
        while socket != nil, takesRequests, !needsInput {
            if let decoder, descriptors.isEmpty {
                decoder.take(
                    from: &input, room: (Self.maxCalls - load.count, Self.maxCallBytes - load.bytes), of: self
                )
                guard takesRequests else { break }
            }
            guard let line = input.next() else {
                needsInput = true
                continue
            }
            hasSpoken = true
            router.dispatch(line, from: self)
            // One that its own line did not take must not pass for a later request's.
            while let first = descriptors.first, first.offset <= bytesRead - Int64(input.bufferedBytes) {
                _ = descriptors.popFirst()
            }
        }
        guard socket != nil else { return }
        flush()
        if !isBacklogged { for handler in roomHandlers { handler() } }
        let isFinished = isOutputBroken || (load.count == 0 && unsent.isEmpty && !isListening)
        if hasInputEnded, input.bufferedBytes == 0, isFinished { return close() }
        if !needsInput, takesRequests { task.schedule() }
        var interest: Readiness = unsent.isEmpty ? [] : .writable
        if needsInput, !hasInputEnded { interest.insert(.readable) }
        watch?.interest = interest
        watch?.isPaused = isOutputBroken && interest.isEmpty
    }

    func flush() {
        guard let socket, !unsent.isEmpty else { return }
        do {
            let count = try socket.send(unsent.bytes)
            unsent.consume(count)
            if count > 0 { lastProgress = loop.now }
        } catch {
            breakOutput()
        }
    }
}
