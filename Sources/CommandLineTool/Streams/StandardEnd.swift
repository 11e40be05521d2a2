import Glibc
import Linux
import Model
import Synchronization

/// Joins a stream to standard input and output. Other processes share those, so they cannot be made
/// non-blocking, and each direction has a thread instead.
final class StandardEnd: StreamEnd {
    private final class Worker: Sendable {
        let done: EventCounter
        private let outcome = Mutex<Result<Void, StreamFault>?>(nil)

        init(_ work: @escaping @Sendable () throws(StreamFault) -> Void) throws(SystemError) {
            done = try EventCounter(isBlocking: false)
            try Thread.start { [self] in
                let result = Result(catching: work)
                outcome.withLock { $0 = result }
                done.increment()
            }
        }

        func hasFinished() throws(StreamFault) -> Bool { try outcome.withLock { $0 }?.get() != nil }
    }

    /// How long what came before a break may take to reach standard output.
    private static let drainTime = Duration.seconds(1)
    private static let backgroundPause = Duration.milliseconds(200)

    private(set) var hasSentAll = false
    private(set) var hasReceivedAll = false
    private let sender: Worker
    private let receiver: Worker
    /// Tells the sender to end at the first pause in standard input. Nil if that is read to its end.
    private let lastCall: EventCounter?
    private let isTyped = FileDescriptor.standardInput.isTerminal

    init(_ socket: FileDescriptor, endsWithPeer: Bool = false) throws(SystemError) {
        let lastCall = endsWithPeer ? try EventCounter(isBlocking: false) : nil
        self.lastCall = lastCall
        sender = try Worker { () throws(StreamFault) in try Self.send(to: socket, lastCall: lastCall) }
        receiver = try Worker { () throws(StreamFault) in try Self.receive(from: socket) }
    }

    var interests: [Poll.Interest?] {
        [
            hasSentAll ? nil : .readable(sender.done.descriptor),
            hasReceivedAll ? nil : .readable(receiver.done.descriptor),
        ]
    }

    func advance() throws(StreamFault) {
        hasReceivedAll = try receiver.hasFinished()
        if !hasSentAll { hasSentAll = try sender.hasFinished() }
    }

    /// Nobody who only receives expects to have to press Ctrl-D.
    func passOnEnd() throws(SystemError) {
        try Process.endStandardOutput()
        lastCall?.increment()
        if isTyped { hasSentAll = true }
    }

    func stopSending() { hasSentAll = true }

    func abandon() -> Duration {
        _ = try? Poll.wait(
            for: [.readable(receiver.done.descriptor)], until: SystemClock.now + Self.drainTime)
        return .zero
    }

    private static func send(to socket: FileDescriptor, lastCall: EventCounter?) throws(StreamFault) {
        let input = FileDescriptor.standardInput
        socket.sendWithoutCopying(from: input)
        var pump = Pump(from: input, to: socket)
        while let interest = pump.interest {
            try wait(for: [interest, lastCall.map { .readable($0.descriptor) }])
            if let lastCall, lastCall.take() > 0 {
                // A file is sent whole. Any other input may never pause.
                let isFile = (try? input.status().isRegular) != false
                pump.endWhenEmpty(orAfter: isFile ? .max : FileDescriptor.maxPipeBytes)
                continue
            }
            do { try pump.advance() } catch {
                guard case .reading(let cause) = error else { throw .socket }
                if cause.code == EBADF, Process.hasNoStandardInput { return }
                guard cause.code == EIO, input.isTerminalOfAnotherJob else {
                    throw .failure(to: "read standard input", cause)
                }
                try wait(for: [], until: SystemClock.now + backgroundPause)
            }
        }
    }

    private static func receive(from socket: FileDescriptor) throws(StreamFault) {
        let output = FileDescriptor.standardOutput
        var pump = Pump(from: socket, to: output, escaper: output.isTerminal ? StreamEscaper() : nil)
        while let interest = pump.interest {
            try wait(for: [interest])
            try pump.receive(into: "standard output")
        }
    }

    private static func wait(for interests: [Poll.Interest?], until deadline: Instant? = nil)
        throws(StreamFault)
    {
        do { try Poll.wait(for: interests, until: deadline) } catch {
            throw .failure(to: "wait for the stream", error)
        }
    }
}
