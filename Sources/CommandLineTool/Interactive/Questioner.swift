import ControlClient
import ControlProtocol
import Linux
import Model

/// Asks on standard error, and reads y or n from standard input. A terminal's settings are left alone.
final class Questioner {
    enum Answer {
        case yes, no, endOfInput

        /// Nothing is a default, so a stray Enter decides nothing.
        init?(line: some Collection<UInt8>) {
            switch String(decoding: line, as: UTF8.self).trimmed.lowercased() {
            case "y", "yes": self = .yes
            case "n", "no": self = .no
            default: return nil
            }
        }
    }

    private static let lineBytes = 4096

    let isOnTerminal: Bool
    private let console: Console
    private var question: String?
    private var lines = LineSplitter(limit: lineBytes)
    private var inputHasEnded = false

    init(_ console: Console) {
        self.console = console
        isOnTerminal = console.input.isTerminal
    }

    /// When to call `read`. A pipe's answers are left in it until there is a question for them.
    var interest: Poll.Interest? { question != nil || isOnTerminal ? .readable(console.input) : nil }

    /// On a terminal, whatever was typed before now is thrown away.
    func ask(_ question: String, after introduction: String = "") {
        self.question = question
        if isOnTerminal {
            Terminal.discardInput(of: console.input)
            lines = LineSplitter(limit: Self.lineBytes)
        }
        try? FileDescriptor.standardError.writeAll(Array("\(introduction)\(question) [y/n] ".utf8))
    }

    /// Ends the line of a question that will get no answer.
    func drop() {
        if question != nil { console.printError("") }
        question = nil
    }

    func read() throws {
        let bytes = try console.read()
        inputHasEnded = bytes.isEmpty
        if inputHasEnded { lines.finish() } else if question != nil { lines.append(bytes) }
    }

    /// From what has been read. Anything but y or n repeats the question, or from a pipe is an error.
    func takeAnswer() throws(PeerError) -> Answer? {
        if let question, let line = lines.next() {
            if isOnTerminal, !inputHasEnded { self.question = nil } else { drop() }
            if case .text(let text) = line, let answer = Answer(line: text) { return answer }
            guard isOnTerminal else { throw .invalid("standard input has a line that is neither y nor n") }
            ask(question)
        }
        guard inputHasEnded else { return nil }
        drop()
        return .endOfInput
    }

    /// Nil once the deadline has passed. Throws if the daemon goes away meanwhile.
    func answer(to question: String, watching client: Client, until deadline: Instant? = nil) throws
        -> Answer?
    {
        ask(question)
        defer { drop() }
        while true {
            if let answer = try takeAnswer() { return answer }
            switch try client.next(until: deadline, orFor: interest) {
            case .otherReady: try read()
            case .timedOut: return nil
            case .event, .reply: break
            }
        }
    }
}
