import Linux
import Model

/// Joins a stream to one run of a command. Its output is complete only once it has exited 0.
final class CommandEnd: StreamEnd {
    /// What is dropped after the command has stopped reading. More breaks the stream, or an endless
    /// writer would never find out.
    private static let maxUnwantedBytes = 1 << 20

    private let name: String
    private let child: ChildProcess
    private var outbound: Pump
    /// Holds the command's standard input open. Nil once the peer's end has been passed on.
    private var inbound: Pump?
    private var unwantedBytes = 0
    private var hasSucceeded = false

    init(_ socket: FileDescriptor, command: UserCommand, variables: [String: String]) throws(SystemError) {
        let (input, output) = (try FileDescriptor.pipe(), try FileDescriptor.pipe())
        try input.writer.setNonBlocking()
        try output.reader.setNonBlocking()
        name = command.name
        (outbound, inbound) = (Pump(from: output.reader, to: socket), Pump(from: socket, to: input.writer))
        child = try command.start(
            variables: variables, input: input.reader, output: output.writer, leadsGroup: true)
    }

    var hasSentAll: Bool { outbound.isFinished && hasSucceeded }
    var hasReceivedAll: Bool { inbound?.isFinished ?? true }
    var interests: [Poll.Interest?] {
        [outbound.interest, inbound?.interest, hasSucceeded ? nil : .readable(child.end)]
    }

    func advance() throws(StreamFault) {
        // Asked first, so that the last words of a command that failed are still sent.
        let hasEnded = !hasSucceeded && child.hasEnded
        try outbound.send(from: "the output of \(name)")
        if hasEnded {
            let ending = child.wait()
            guard ending == .exited(0) else { throw .local(PeerError(.commandFailed, "\(name) \(ending)")) }
            hasSucceeded = true
        }
        do { try inbound?.advance() } catch {
            guard case .writing = error else { throw .socket }
            unwantedBytes += inbound?.dropPending() ?? 0
            guard unwantedBytes <= Self.maxUnwantedBytes else {
                throw .local(PeerError(.commandFailed, "\(name) stopped reading, and the peer kept sending"))
            }
        }
    }

    func passOnEnd() { inbound = nil }

    /// Its input stays open until it is killed, so that it cannot take a part for the whole.
    func abandon() -> Duration {
        guard !child.hasEnded else { return .zero }
        child.terminate()
        return ChildProcess.grace
    }

    deinit { child.kill() }
}
