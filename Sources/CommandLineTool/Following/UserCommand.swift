import Linux
import Model

extension Argument {
    static func command(_ summary: String) -> Argument {
        Argument(name: "COMMAND", kind: .bytes, count: .any, summary: summary)
    }
}

extension Option {
    static let guests = Option(name: "guests", summary: "Run the command for guests too")
}

extension Invocation {
    /// Only what follows `--` is ever run, so that a stray word is not.
    func checkCommand(_ argument: Argument, isRequired: Bool) throws(PeerError) {
        let words = words(of: argument)
        if let stray = words.first, words.count > wordsAfterDashes {
            let word = String(decoding: stray, as: UTF8.self).quoted
            throw command.misuse("unexpected argument \(word); put -- before a command")
        }
        guard words.count == wordsAfterDashes, !(isRequired && words.isEmpty) else {
            throw command.misuse("\(command.name) needs -- COMMAND, after its other arguments")
        }
    }
}

/// The command that the user gave after `--`.
struct UserCommand {
    private let program: Program
    private let socket: String

    init(_ argument: Argument, in context: Context) throws(SystemError) {
        program = try Program(context.invocation.words(of: argument))
        socket = context.socketPath
    }

    /// Nil if the user gave none.
    static func ifGiven(_ argument: Argument, in context: Context) throws(SystemError) -> UserCommand? {
        guard !context.invocation.words(of: argument).isEmpty else { return nil }
        return try UserCommand(argument, in: context)
    }

    var name: String { program.name.quoted }

    /// A peerctl that the command runs speaks to the same daemon as this one.
    func start(
        variables: [String: String], file: [UInt8] = [], input: FileDescriptor, output: FileDescriptor?,
        errorOutput: FileDescriptor? = nil, leadsGroup: Bool
    )
        throws(SystemError) -> ChildProcess
    {
        let own = ["PEERD_SOCKET": Array(socket.utf8), "PEERD_FILE": file]
        return try ChildProcess(
            program, variables: variables.mapValues { Array($0.utf8) }.merging(own) { $1 }, input: input,
            output: output, errorOutput: errorOutput, leadsGroup: leadsGroup)
    }
}

extension ChildProcess {
    /// Asks it to end, and kills it if it has not done so within its grace.
    func stop() throws(SystemError) {
        terminate()
        try Poll.wait(for: [.readable(end)], until: SystemClock.now + ChildProcess.grace)
        kill()
    }
}
