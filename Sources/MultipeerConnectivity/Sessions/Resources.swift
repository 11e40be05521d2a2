import Foundation
internal import Synchronization

/// The files that are on their way over one link, in both directions.
final class Resources: Sendable {
    private struct Incoming {
        let name: String
        let url: URL
        let file: FileHandle
        let progress: Progress
    }

    private struct Outgoing {
        let progress: Progress
        let completion: @Sendable ((any Error)?) -> Void
    }

    private struct State {
        var outgoing: [UInt32: Outgoing] = [:]
        var incoming: [UInt32: Incoming] = [:]
        var lastNumber: UInt32 = 0
        var hasEnded = false
    }

    private static let maxIncoming = 256
    private static var cancelled: MCError { MCError(.cancelled, "the resource was cancelled") }

    private let peer: MCPeerID
    private let outbox: Outbox
    private let callbacks: Callbacks
    private let state = Mutex(State())

    init(of peer: MCPeerID, outbox: Outbox, callbacks: Callbacks) {
        self.peer = peer
        self.outbox = outbox
        self.callbacks = callbacks
    }

    func send(_ url: URL, named name: String, completion: @escaping @Sendable ((any Error)?) -> Void) throws
        -> Progress
    {
        let file = try Self.openFile(at: url)
        let size = Int64(clamping: try file.seekToEnd())
        try file.seek(toOffset: 0)
        var start = try Frame(.resourceStart, json: Opening(name: name, size: size))
        let progress = Progress(totalUnitCount: size)
        let number = try state.withLock { state in
            guard !state.hasEnded else { throw MCError.peerGone }
            state.lastNumber &+= 1
            state.outgoing[state.lastNumber] = Outgoing(progress: progress, completion: completion)
            return state.lastNumber
        }
        start.number = number
        outbox.post(start)
        Task {
            do {
                while state.withLock({ $0.outgoing[number] != nil }),
                    let part = try file.read(upToCount: Frame.maxPayloadBytes), !part.isEmpty
                {
                    guard !progress.isCancelled else { throw Self.cancelled }
                    await outbox.send(Frame(kind: .resourceData, number: number, payload: part))
                    progress.completedUnitCount += Int64(part.count)
                }
                guard !progress.isCancelled else { throw Self.cancelled }
                outbox.post(Frame(kind: .resourceEnd, number: number))
            } catch {
                outbox.post(Frame(kind: .resourceWithdrawn, number: number))
                finishSending(number, error: error)
            }
        }
        return progress
    }

    func handle(_ frame: Frame) throws {
        let number = frame.number
        let incoming = state.withLock { $0.incoming[number] }
        switch frame.kind {
        case .resourceReceived: finishSending(number, error: nil)
        case .resourceRefused: finishSending(number, error: Self.cancelled)
        case .resourceWithdrawn: finishReceiving(number, error: Self.cancelled)
        case .resourceStart:
            guard incoming == nil else { throw Link.violation }
            startReceiving(try frame.decoded(as: Opening.self), number: number)
        default:
            guard let incoming, case let progress = incoming.progress else { return }
            let total = progress.completedUnitCount + Int64(frame.payload.count)
            do {
                guard !progress.isCancelled else { throw Self.cancelled }
                guard
                    frame.kind == .resourceEnd
                        ? total == progress.totalUnitCount : total <= progress.totalUnitCount
                else {
                    throw MCError(.unknown, "the resource changed while it was being sent")
                }
                try incoming.file.write(contentsOf: frame.payload)
                progress.completedUnitCount = total
            } catch {
                return refuse(number, error: error)
            }
            if frame.kind == .resourceEnd, finishReceiving(number, error: nil) {
                outbox.post(Frame(kind: .resourceReceived, number: number))
            }
        }
    }

    func end() {
        let (outgoing, incoming) = state.withLock { state in
            state.hasEnded = true
            return (state.outgoing.keys.sorted(), state.incoming.keys.sorted())
        }
        for number in outgoing { finishSending(number, error: MCError.peerGone) }
        for number in incoming { finishReceiving(number, error: MCError.peerGone) }
    }

    private static func openFile(at url: URL) throws -> FileHandle {
        guard url.isFileURL else { throw MCError(.unsupported, "only a file's URL can be sent") }
        let path = url.path
        // Without O_NONBLOCK, opening a named pipe would wait for a writer.
        let (descriptor, code) = path.withCString { (open($0, O_RDONLY | O_NONBLOCK | O_CLOEXEC), errno) }
        guard descriptor >= 0 else {
            let cause = String(cString: strerror(code))
            throw MCError(.invalidParameter, "\(path.debugDescription) cannot be read: \(cause)")
        }
        let file = FileHandle(fileDescriptor: descriptor, closeOnDealloc: true)
        var status = stat()
        guard fstat(descriptor, &status) == 0, status.st_mode & S_IFMT == S_IFREG else {
            throw MCError(
                .invalidParameter, "a resource must be a file, and \(path.debugDescription) is not one")
        }
        return file
    }

    private func startReceiving(_ opening: Opening, number: UInt32) {
        // The peer has no say in the path.
        let url = FileManager.default.temporaryDirectory.appendingPathComponent(
            "multipeer-" + UUID().uuidString)
        let hasRoom = opening.size >= 0 && state.withLock { $0.incoming.count } < Self.maxIncoming
        guard hasRoom, case let descriptor = open(url.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600),
            descriptor >= 0
        else {
            return outbox.post(Frame(kind: .resourceRefused, number: number))
        }
        let progress = Progress(totalUnitCount: opening.size)
        progress.cancellationHandler = { [weak self] in self?.refuse(number, error: Self.cancelled) }
        let incoming = Incoming(
            name: opening.name, url: url, file: FileHandle(fileDescriptor: descriptor, closeOnDealloc: true),
            progress: progress)
        state.withLock { $0.incoming[number] = incoming }
        callbacks.call(holding: opening.name.utf8.count) { [peer] in
            $0.session($1, didStartReceivingResourceWithName: opening.name, fromPeer: peer, with: progress)
        }
    }

    private func refuse(_ number: UInt32, error: any Error) {
        if finishReceiving(number, error: error) {
            outbox.post(Frame(kind: .resourceRefused, number: number))
        }
    }

    /// Leaves `progress` finished or cancelled, so that an app which polls it can stop. Call it after the
    /// resource is removed from `state`, so that the cancellation is not reported in place of `error`.
    private static func settle(_ progress: Progress, error: (any Error)?) {
        if error != nil {
            progress.cancel()
        } else if progress.totalUnitCount == 0 {
            // Foundation never counts 0 of 0 as finished.
            progress.completedUnitCount = 1
        }
    }

    private func finishSending(_ number: UInt32, error: (any Error)?) {
        guard let outgoing = state.withLock({ $0.outgoing.removeValue(forKey: number) }) else { return }
        Self.settle(outgoing.progress, error: error)
        outgoing.completion(error)
    }

    /// False if it had ended already.
    @discardableResult
    private func finishReceiving(_ number: UInt32, error: (any Error)?) -> Bool {
        guard let incoming = state.withLock({ $0.incoming.removeValue(forKey: number) }) else { return false }
        Self.settle(incoming.progress, error: error)
        let (name, url) = (incoming.name, incoming.url)
        callbacks.call(holding: name.utf8.count) { [peer] in
            $0.session(
                $1, didFinishReceivingResourceWithName: name, fromPeer: peer, at: error == nil ? url : nil,
                withError: error)
        } afterwards: { _ in
            unlink(url.path)
        }
        return true
    }
}
