import Linux
import Model

/// Joins a stream to one run of a command. Its output is complete only once it has exited 0.
final class CommandEnd: StreamEnd {
    /// What is dropped after the command has stopped reading. More breaks the stream, or an endless
    /// writer would never find out.
    private static let maxUnwantedBytes = 1 << 20
    /// How long that break waits for the command's output, which such a writer may never read.
    private static let timeForLastOutput = Duration.seconds(2)

    private(set) var failure: PeerError?
    private(set) var deadline: Instant?
    private let name: String
    private let child: ChildProcess
    private var outbound: Pump
    /// Holds the command's standard input open. Nil once the peer's end has been passed on.
    private var inbound: Pump?
    private var unwantedBytes = 0
    private var hasEnded = false

    init(_ socket: FileDescriptor, command: UserCommand, variables: [String: String]) throws(SystemError) {
        let (input, output) = (try FileDescriptor.pipe(), try FileDescriptor.pipe())
        try input.writer.setNonBlocking()
        try output.reader.setNonBlocking()
        name = command.name
        (outbound, inbound) = (Pump(from: output.reader, to: socket), Pump(from: socket, to: input.writer))
        child = try command.start(
            variables: variables, input: input.reader, output: output.writer, leadsGroup: true)
    }

    var hasSentAll: Bool { outbound.isFinished && hasEnded }
    var hasReceivedAll: Bool { inbound?.isFinished ?? true }
    var interests: [Poll.Interest?] {
        [outbound.interest, deadline == nil ? inbound?.interest : nil, hasEnded ? nil : .readable(child.end)]
    }

    func advance() throws(StreamFault) {
        if !hasEnded, child.hasEnded {
            hasEnded = true
            if case let ending = child.wait(), ending != .exited(0) {
                failure = PeerError(.commandFailed, "\(name) \(ending)")
                // What it has left running may hold the pipe open.
                outbound.endWhenEmpty(orAfter: FileDescriptor.maxPipeBytes)
            }
        }
        try outbound.send(from: "the output of \(name)")
        if let deadline {
            guard SystemClock.now >= deadline else { return }
            throw .local(
                failure ?? PeerError(.commandFailed, "\(name) stopped reading, and the peer kept sending"))
        }
        do { try inbound?.advance() } catch {
            guard case .writing = error else { throw .socket }
            unwantedBytes += inbound?.dropPending() ?? 0
            if unwantedBytes > Self.maxUnwantedBytes { deadline = SystemClock.now + Self.timeForLastOutput }
        }
    }

    func passOnEnd() { inbound = nil }

    func stopSending() { outbound.stop() }

    /// Its input stays open until it is killed, so that it cannot take a part for the whole.
    func abandon() -> Duration {
        guard !child.hasEnded else { return .zero }
        child.terminate()
        return ChildProcess.grace
    }

    deinit { child.kill() }
}
