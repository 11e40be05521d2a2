import Linux
import Model

/// One run of `respond`'s command.
final class ResponseJob {
    enum Outcome {
        case answered(ChildProcess.Ending, output: [UInt8], errorOutput: [UInt8])
        case tooLarge, withdrawn
    }

    private enum State {
        case running
        /// It has had SIGTERM, and its whole group gets SIGKILL at that time.
        case stopping(until: Instant, Outcome)
    }

    let errors: ErrorPipe
    private let child: ChildProcess
    /// Nil once the command has closed it.
    private var pipe: FileDescriptor?
    private var output: [UInt8] = []
    private var state = State.running

    init(_ command: UserCommand, for input: CommandInput, console: Console) throws(SystemError) {
        let (reader, writer) = try FileDescriptor.pipe()
        try reader.setNonBlocking()
        pipe = reader
        let errorPipe = try FileDescriptor.pipe()
        try errorPipe.reader.setNonBlocking()
        errors = ErrorPipe(errorPipe.reader, copyingTo: console)
        child = try command.start(
            variables: input.variables, input: .holding(input.body), output: writer,
            errorOutput: errorPipe.writer, leadsGroup: true)
    }

    /// Call `advance` when one of these is met, or the deadline has passed.
    var interests: [Poll.Interest?] {
        [errors.interest] + (deadline == nil ? [.readable(child.end), pipe.map { .readable($0) }] : [])
    }
    var deadline: Instant? { if case .stopping(let until, _) = state { until } else { nil } }

    func withdraw() { stop(as: .withdrawn) }

    /// Nil until it is over. What the command leaves running in the background is not waited for.
    func advance() throws(SystemError) -> Outcome? {
        try errors.advance()
        if case .stopping(let until, let outcome) = state {
            guard SystemClock.now >= until else { return nil }
            child.kill()
            return outcome
        }
        // Asked first, so that all it wrote before it ended is in the pipe by now.
        let hasEnded = child.hasEnded
        while let bytes = try pipe?.read(upTo: 64 << 10) {
            if bytes.isEmpty { pipe = nil }
            guard output.count + bytes.count <= Limits.messageBytes else {
                stop(as: .tooLarge)
                return nil
            }
            output += bytes
        }
        return hasEnded ? .answered(child.wait(), output: output, errorOutput: try errors.take()) : nil
    }

    private func stop(as outcome: Outcome) {
        if deadline == nil { child.terminate() }
        state = .stopping(until: deadline ?? SystemClock.now + ChildProcess.grace, outcome)
        output = []
    }
}
