import ControlProtocol
import Linux
import Model
import Systemd

/// One client. While it has too much in hand, or does not read, its requests are left unread.
final class ControlConnection {
    private static let maxCalls = 8192
    private static let maxCallBytes = 16 << 20
    private static let maxUnsentBytes = 1 << 20
    /// Descriptors that no request has claimed. Any more are closed.
    private static let maxDescriptors = 64
    private static let patience = Duration.seconds(5)

    let user: UInt32
    private(set) var hasSpoken = false
    var subscriptions: [Subscription] = []
    /// Takes the lines that repeat the last one's `message.send`.
    var shortcut: SendShortcut?
    /// It expects events, so it stays open after the client has closed its writing side.
    var isListening = false
    /// A call that will answer with much holds up the calls after it, so that they do not all at once.
    var isHeld = false { didSet { task.schedule() } }

    private let node: Node
    private let router: Router
    private var socket: FileDescriptor?
    private var watch: Watch?
    private var input = LineSplitter()
    private var hasInputEnded = false
    private(set) var isOutputBroken = false
    private var unsent = ByteQueue()
    private var lastProgress = Instant.zero
    private var calls: [ObjectIdentifier: Call] = [:]
    /// Of the calls under way, and of the shortcuts' sends, which have no `Call`.
    private var load = (count: 0, bytes: 0)
    /// Each with how many bytes had been read once it had come.
    private var descriptors = Queue<(descriptor: FileDescriptor, offset: Int64)>()
    private var bytesRead: Int64 = 0
    private var closeHandlers: [Int: () -> Void] = [:]
    private var closeHandlerCount = 0
    private lazy var task = CoalescedTask(loop: node.loop) { [unowned self] in advance() }

    init(_ socket: FileDescriptor, router: Router, node: Node) throws(SystemError) {
        (self.socket, self.router, self.node, user) = (
            socket, router, node, try UnixSocket.peerUser(of: socket)
        )
        watch = try Watch(socket, for: .readable, on: node.loop) { [weak self] in self?.handle($0) }
    }

    /// Events wait, or are dropped, while this is true.
    var isBacklogged: Bool { unsent.count >= Self.maxUnsentBytes }

    /// Even what cannot wait is refused while this is true.
    var isOverwhelmed: Bool { unsent.count >= Limits.controlLineBytes }

    /// It has no room but is reading, so it is worth waiting for.
    func isSlow(now: Instant) -> Bool { isBacklogged && now - lastProgress < Self.patience }

    func write(_ type: EventType, _ fields: JSONObject) {
        write(DaemonLine.event(type.event(fields)).json.line)
    }

    func write(_ lines: [UInt8]) { if prepareToWrite() { unsent.append(lines) } }

    func write(by append: (inout [UInt8]) -> Void) { if prepareToWrite() { unsent.append(by: append) } }

    func began(_ call: Call) {
        calls[ObjectIdentifier(call)] = call
        began(count: 1, bytes: call.requestBytes)
    }

    func finished(_ call: Call) {
        if calls.removeValue(forKey: ObjectIdentifier(call)) != nil {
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
        (input, hasInputEnded) = (LineSplitter(), true)
        task.schedule()
    }

    func close() {
        guard socket.take() != nil else { return }
        (watch, isOutputBroken, unsent) = (nil, true, ByteQueue())
        let (abandoned, handlers) = (calls.values, closeHandlers.values)
        (calls, closeHandlers, subscriptions, shortcut) = ([:], [:], [], nil)
        for call in abandoned { call.abandon() }
        node.loop.afterThisEvent { withExtendedLifetime(self) {} }
        for handler in handlers { handler() }
    }

    private func prepareToWrite() -> Bool {
        guard !isOutputBroken else { return false }
        if unsent.isEmpty { lastProgress = node.now }
        task.schedule()
        return true
    }

    private var takesRequests: Bool {
        !isHeld && !isBacklogged && load.count < Self.maxCalls && load.bytes < Self.maxCallBytes
    }

    private func handle(_ events: Watch.Events) {
        // The client has gone, but what it sent before that is still carried out.
        if !events.isDisjoint(with: .broken) { (isOutputBroken, unsent) = (true, ByteQueue()) }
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
            if let shortcut, descriptors.isEmpty {
                shortcut.take(
                    from: &input, room: (Self.maxCalls - load.count, Self.maxCallBytes - load.bytes))
                guard takesRequests else { break }
            }
            guard let line = input.next() else {
                needsInput = true
                continue
            }
            (hasSpoken, shortcut) = (true, nil)
            router.dispatch(line, from: self)
            // One that its own line did not take must not pass for a later request's.
            while let first = descriptors.first, first.offset <= bytesRead - Int64(input.bufferedBytes) {
                _ = descriptors.popFirst()
            }
        }
        guard socket != nil else { return }
        flush()
        if !isBacklogged, !subscriptions.isEmpty {
            // Live messages first: a reader that is behind on stored ones would never have room for them.
            node.events.onRoom?()
            node.loop.afterThisEvent { [weak self] in
                for subscription in self?.subscriptions ?? [] { subscription.resume() }
            }
        }
        let isFinished = isOutputBroken || (load.count == 0 && unsent.isEmpty && !isListening)
        if hasInputEnded, input.bufferedBytes == 0, isFinished { return close() }
        if !needsInput, takesRequests { task.schedule() }
        var interest: Watch.Events = unsent.isEmpty ? [] : .writable
        if needsInput, !hasInputEnded { interest.insert(.readable) }
        watch?.interest = interest
        watch?.isPaused = isOutputBroken && interest.isEmpty
    }

    func flush() {
        guard let socket, !unsent.isEmpty else { return }
        do {
            let count = try socket.send(unsent.bytes)
            unsent.consume(count)
            if count > 0 { lastProgress = node.now }
        } catch {
            (isOutputBroken, unsent) = (true, ByteQueue())
        }
    }
}
