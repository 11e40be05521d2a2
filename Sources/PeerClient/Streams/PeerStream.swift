internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials
internal import Linux
internal import Model

/// Bytes in both directions between two programs, which survive a change of link.
///
/// ```swift
/// let stream = try await peerd.openStream("backup", to: "bob")
/// try await stream.write(archive)
/// try await stream.finish()
/// ```
///
/// One task may read while another writes. Then the writer ends with ``finishWriting()``, and ``finish()``
/// comes once both are done. Iterating it reads to the end. A stream that breaks throws, so its end is never
/// mistaken for a clean one. Letting go of it before ``finish()`` breaks it.
public actor PeerStream {
    private static let readBytes = 256 << 10

    /// The peer ID of the other side.
    public nonisolated let peerID: String

    private let id: String
    private let control: AsyncConnection
    private let socket: FileDescriptor
    private var ending = StreamEnding()
    private var failure: PeerError?
    private var isReading = false
    private var isWriting = false
    private var hasEndedWriting = false
    private var hasReadAll = false

    /// `call` opens or accepts the stream, and must ask for its ends to be confirmed.
    init(_ call: Call, at address: DaemonAddress) async throws(PeerError) {
        let (ours, theirs) = try translating { try UnixSocket.pair() }
        ours.widenSendBuffer()
        socket = ours
        control = AsyncConnection(to: address)
        let result = try await control.call(call, passing: theirs)
        let reply: StreamReply = try translating { try result.decoded() }
        id = reply.id
        peerID = reply.peer.description
    }

    /// The next bytes, in pieces of any size; nil once the other side has finished writing.
    /// A read that is cancelled loses nothing. Only one may be under way.
    public func read() async throws(PeerError) -> Data? {
        if isReading {
            throw PeerError(
                code: .busy, message: "another read of the stream is under way; finish it after that")
        }
        isReading = true
        defer { isReading = false }
        while !hasReadAll {
            if let failure { throw failure }
            if Task.isCancelled { throw .taskCancelled }
            let bytes: [UInt8]?
            do { bytes = try socket.read(upTo: Self.readBytes) } catch { throw try await cause(of: error) }
            switch bytes {
            case nil: try await wait(for: .readable(socket))
            case []?: try await handle(.reachedEndOfFile)
            case let bytes?: return Data(bytes)
            }
        }
        return nil
    }

    /// Waits until there has been room for all of `data`. Cancelling it breaks the stream, since a part
    /// may have left. Only one write may be under way.
    public func write(_ data: Data) async throws(PeerError) {
        try checkWritable()
        guard !hasEndedWriting else {
            throw PeerError(code: .closed, message: "the stream's writing side has been finished")
        }
        isWriting = true
        defer { isWriting = false }
        do {
            for start in stride(from: data.startIndex, to: data.endIndex, by: Self.readBytes) {
                try await send(Array(data[start...].prefix(Self.readBytes)))
            }
        } catch {
            await abort()
            throw error
        }
    }

    /// Tells the other side that no more bytes will come. Reading goes on.
    public func finishWriting() async throws(PeerError) {
        try checkWritable()
        guard !hasEndedWriting else { return }
        hasEndedWriting = true
        do { try await handle(.sentAll(hasFailed: false)) } catch {
            await abort()
            throw error
        }
    }

    /// Finishes writing, and returns once the other side has finished too and has dealt with all our bytes.
    ///
    /// Read to the end first if it sends anything: unread bytes break the stream, so that it is not told
    /// that they arrived.
    public func finish() async throws(PeerError) {
        try await finishWriting()
        guard try await read() == nil else {
            await abort()
            throw PeerError(
                code: .streamBroken,
                message: "the stream was finished with bytes unread; read to its end first")
        }
        try await handle(.consumedAll)
    }

    /// Breaks the stream once the other side has been given all that was written, such as the reason.
    ///
    /// Its reads then fail with ``PeerError/Code/streamBroken``. What it still sends is dropped. This takes
    /// the place of ``finishWriting()``; after that call, it is the same as ``abort()``.
    public func finishInFailure() async throws(PeerError) {
        guard !hasEndedWriting else { return await abort() }
        try checkWritable()
        hasEndedWriting = true
        do throws(PeerError) {
            try await handle(.sentAll(hasFailed: true))
            // The other side may read only once its own writes have gone through.
            while !isReading, try await read() != nil {}
            // This fails with the break, which comes once the other side has everything.
            try await make(.wait)
        } catch {
            await abort()
            guard error.code == .streamBroken else { throw error }
        }
    }

    /// Breaks the stream. The other side gets ``PeerError/Code/streamBroken``.
    public func abort() async {
        failure = failure ?? PeerError(.closed)
        _ = ending.handle(.failedLocally(CallFailure.closed.error))
        await control.close(because: .closed)
        socket.shutDownBoth()
    }

    private func checkWritable() throws(PeerError) {
        if let failure { throw failure }
        if isWriting { throw PeerError(code: .busy, message: "another write to the stream is under way") }
    }

    private func send(_ bytes: [UInt8]) async throws(PeerError) {
        var rest = bytes[...]
        while !rest.isEmpty {
            if Task.isCancelled { throw .taskCancelled }
            do { rest = rest.dropFirst(try socket.send(rest)) } catch { throw try await cause(of: error) }
            if !rest.isEmpty { try await wait(for: .writable(socket)) }
        }
    }

    /// A stream may be idle for ever, but its daemon must not be frozen.
    private func wait(for interest: Poll.Interest) async throws(PeerError) {
        while try await !Poller.wait(for: interest, until: SystemClock.now + control.address.patience) {
            if let cause = try await findBreak() { try await handle(.broke(cause, isDrained: false)) }
        }
    }

    private func cause(of error: SystemError) async throws(PeerError) -> PeerError {
        let fallback = Model.PeerError(.streamBroken, "the stream broke: \(error)")
        try await handle(.socketFailed(fallback))
        return PeerError(fallback)
    }

    /// Returns once all that the event leads to has been done. Throws if the stream has broken.
    private func handle(_ event: StreamEnding.Event) async throws(PeerError) {
        for action in ending.handle(event) {
            switch action {
            case .shutDownWriting: socket.shutDownWriting()
            // The daemon has closed the socket already, or `abort()` closes the control connection.
            case .call(.abort): break
            case .call(let step): try await make(step)
            case .passOnEnd: hasReadAll = true
            case .fail(let cause): failure = failure ?? PeerError(cause)
            case .drain, .finish: break
            }
        }
        if let failure { throw failure }
    }

    private func make(_ step: StreamEnding.Step) async throws(PeerError) {
        if step != .confirmEndOfFile, step != .findCause {
            try await control.call(step.call(stream: id))
        } else if let cause = try await findBreak() {
            // A reader finds out only after it has emptied the socket, so nothing is left to drain.
            return try await handle(.broke(cause, isDrained: false))
        }
        try await handle(.answered(step))
    }

    /// Makes a round trip, which brings the event of any break that has happened.
    private func findBreak() async throws(PeerError) -> Model.PeerError? {
        do throws(PeerError) {
            try await control.call(.roundTrip)
            let event = try await control.unreadEvents().first
            return try translating { try event?.fields.decoded(as: BrokenStream.self).error }
        } catch {
            if error.code == .taskCancelled { throw error }
            return Model.PeerError(.init(error.code.rawValue), error.message)
        }
    }
}

extension PeerStream: AsyncSequence {
    public struct AsyncIterator: AsyncIteratorProtocol, Sendable {
        fileprivate let stream: PeerStream

        public func next() async throws(PeerError) -> Data? { try await stream.read() }

        public func next(isolation actor: isolated (any Actor)?) async throws(PeerError) -> Data? {
            try await stream.read()
        }
    }

    public nonisolated func makeAsyncIterator() -> AsyncIterator { AsyncIterator(stream: self) }
}
