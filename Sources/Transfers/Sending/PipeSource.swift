import Linux
import Model
import Runtime

/// A socket or a pipe, which can be read only once.
package final class PipeSource: ByteSource {
    /// A client that is killed closes its source and its connection in either order. An early end waits this
    /// long for the second, so that the transfer counts as cancelled and not as one whose source changed.
    private static let earlyEndDelay = Duration.seconds(1)

    /// The client has said that the end of its input is meant.
    package var isEndConfirmed: Bool { didSet { listen(forBytes: waiting != nil) } }
    /// For a client's own connection, where only a half-close is an end: it has closed altogether.
    package var onHangUp: (() -> Void)? { didSet { listen(forBytes: waiting != nil) } }

    package private(set) var canRewind = true

    private let descriptor: FileDescriptor
    private let loop: any EventLoop
    private var remaining: Int64?
    private var unread: [UInt8] { didSet { claim.bytes = unread.count } }
    private let claim: MemoryClaim
    private var limit = 0
    private var watch: (any Watch)?
    private var waiting: ((Result<[UInt8], TransferFailure>) -> Void)?
    private lazy var earlyEnd = Timer(on: loop) { [weak self] in self?.answer(.failure(.sourceEndedEarly)) }

    package init(
        _ descriptor: FileDescriptor, unread: [UInt8], size: Int64?, needsConfirming: Bool,
        runtime: Runtime
    )
        throws(SystemError)
    {
        self.descriptor = descriptor
        loop = runtime.loop
        remaining = size
        isEndConfirmed = !needsConfirming
        self.unread = Array(unread.prefix(Int(clamping: size ?? .max)))
        claim = MemoryClaim(on: MemoryAccount(in: runtime.memory), bytes: unread.count)
        try descriptor.setNonBlocking()
        watch = try loop.watch(descriptor, for: .readable) { [weak self] in self?.handle($0) }
        watch?.isPaused = true
    }

    package func read(upTo limit: Int, completion: @escaping (Result<[UInt8], TransferFailure>) -> Void) {
        self.limit = limit
        waiting = completion
        canRewind = false
        if remaining == 0 || !unread.isEmpty {
            loop.afterThisEvent { [self] in advance() }
        } else {
            listen(forBytes: true)
        }
    }

    /// Fails a read that waits for bytes which may never come.
    func cancel() { answer(.failure(.cancelled)) }

    package func rewound() -> any ByteSource { self }

    private func listen(forBytes isWanted: Bool) {
        watch?.interest = isWanted ? .readable : []
        watch?.isPaused = !isWanted && onHangUp == nil
    }

    private func handle(_ events: Readiness) {
        guard !events.isDisjoint(with: .broken), let hungUp = onHangUp else { return advance() }
        onHangUp = nil
        hungUp()
    }

    private func advance() {
        var bytes = Array(unread.prefix(limit))
        unread = Array(unread.dropFirst(limit))
        if bytes.isEmpty, remaining != 0 {
            do {
                guard let more = try descriptor.read(upTo: Int(min(remaining ?? .max, Int64(limit)))) else {
                    return
                }
                bytes = more
            } catch {
                return answer(.failure(.sourceFailed(error)))
            }
            if bytes.isEmpty, remaining != nil {
                earlyEnd.fire(noLaterThan: loop.now + Self.earlyEndDelay)
                return listen(forBytes: false)
            }
            guard !bytes.isEmpty || isEndConfirmed else { return listen(forBytes: false) }
        }
        remaining = remaining.map { $0 - Int64(bytes.count) }
        answer(.success(bytes))
    }

    private func answer(_ result: Result<[UInt8], TransferFailure>) {
        waiting.take()?(result)
        if waiting == nil || remaining == 0 { listen(forBytes: false) }
    }
}
