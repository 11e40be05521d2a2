import Linux
import Model
import Systemd

/// A socket or a pipe, which can be read only once.
final class PipeSource: ByteSource {
    /// The client has said that the end of its input is meant.
    var isEndConfirmed: Bool { didSet { listen(forBytes: waiting != nil) } }
    /// For a client's own connection, where only a half-close is an end: it has closed altogether.
    var onHangUp: (() -> Void)? { didSet { listen(forBytes: waiting != nil) } }

    private let descriptor: FileDescriptor
    private let loop: EventLoop
    private var remaining: Int64?
    private var unread: [UInt8]
    private var isTouched = false
    private var watch: Watch?
    private var waiting: ((Result<[UInt8], PeerError>) -> Void)?

    init(_ descriptor: FileDescriptor, unread: [UInt8], size: Int64?, needsConfirming: Bool, loop: EventLoop)
        throws(SystemError)
    {
        (self.descriptor, self.loop, remaining, isEndConfirmed) = (descriptor, loop, size, !needsConfirming)
        self.unread = Array(unread.prefix(Int(clamping: size ?? .max)))
        try descriptor.setNonBlocking()
        watch = try Watch(descriptor, for: .readable, on: loop) { [weak self] in self?.handle($0) }
        watch?.isPaused = true
    }

    func read(completion: @escaping (Result<[UInt8], PeerError>) -> Void) {
        (waiting, isTouched) = (completion, true)
        if remaining == 0 || !unread.isEmpty {
            loop.afterThisEvent { [self] in advance() }
        } else {
            listen(forBytes: true)
        }
    }

    /// Fails a read that waits for bytes which may never come.
    func cancel() { answer(.failure(.transferCancelled)) }

    func rewound() -> (any ByteSource)? { isTouched ? nil : self }

    private func listen(forBytes isWanted: Bool) {
        watch?.interest = isWanted ? .readable : []
        watch?.isPaused = !isWanted && onHangUp == nil
    }

    private func handle(_ events: Watch.Events) {
        guard !events.isDisjoint(with: .broken), let hungUp = onHangUp else { return advance() }
        onHangUp = nil
        hungUp()
    }

    private func advance() {
        var bytes = unread
        unread = []
        if bytes.isEmpty, remaining != 0 {
            do {
                guard let more = try descriptor.read(upTo: Int(min(remaining ?? .max, 256 << 10))) else {
                    return
                }
                bytes = more
            } catch {
                return answer(.failure(PeerError(.sourceChanged, "the source failed: \(error)")))
            }
            if bytes.isEmpty, remaining != nil {
                return answer(.failure(PeerError(.sourceChanged, "the source ended before its stated size")))
            }
            guard !bytes.isEmpty || isEndConfirmed else { return listen(forBytes: false) }
        }
        remaining = remaining.map { $0 - Int64(bytes.count) }
        answer(.success(bytes))
    }

    private func answer(_ result: Result<[UInt8], PeerError>) {
        withExtendedLifetime(self) {
            waiting.take()?(result)
            if waiting == nil || remaining == 0 { listen(forBytes: false) }
        }
    }
}
