import ControlProtocol
import Linux

/// Standard input, a line at a time.
struct InputLines {
    private(set) var hasEnded = false
    private let console: Console
    private var splitter: LineSplitter

    /// A carriage return counts towards `limit`.
    init(of console: Console, limit: Int) { (self.console, splitter) = (console, LineSplitter(limit: limit)) }

    /// Call when standard input is readable.
    mutating func read() throws(SystemError) {
        let bytes = try console.read()
        hasEnded = bytes.isEmpty
        if hasEnded { splitter.finish() } else { splitter.append(bytes) }
    }

    /// From what has been read, without its LF or CRLF.
    mutating func next() -> LineSplitter.Line? {
        let line = splitter.next()
        guard case .text(let text) = line, text.last == 13 else { return line }
        return .text(text.dropLast())
    }
}
