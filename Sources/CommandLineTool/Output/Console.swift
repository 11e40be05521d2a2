import ControlProtocol
import Glibc
import Linux
import Model

/// The standard streams. Nothing is buffered.
struct Console {
    /// Standard output was a pipe, and whoever read it has had enough.
    struct ReaderGone: Error {}

    let input = FileDescriptor.standardInput
    let output = FileDescriptor.standardOutput
    let isTerminal: Bool
    let usesColour: Bool

    init() {
        isTerminal = output.isTerminal
        usesColour = Style.isWanted(onTerminal: isTerminal, environment: Process.environment)
    }

    /// Blocks until there is something. Empty at the end of input.
    func read() throws(SystemError) -> [UInt8] {
        do {
            while true {
                if let bytes = try input.read(upTo: 64 << 10) { return bytes }
                try Poll.wait(for: [.readable(input)], until: nil)
            }
        } catch {
            throw SystemError("read standard input", code: error.code)
        }
    }

    /// Fails if there is more. `unit` says what the limit is for, such as `message`.
    func readAll(upTo limit: Int, per unit: String? = nil) throws -> [UInt8] {
        var all: [UInt8] = []
        while all.count <= limit {
            let bytes = try read()
            if bytes.isEmpty { return all }
            all += bytes
        }
        let ending = unit.map { " a \($0)" } ?? ""
        throw PeerError(.tooLarge, "standard input passes the limit of \(ByteCount.spoken(limit))\(ending)")
    }

    func write(_ bytes: [UInt8]) throws {
        do {
            try output.writeAll(bytes)
        } catch {
            if error.code == EPIPE { throw ReaderGone() }
            throw SystemError("write to standard output", code: error.code)
        }
    }

    /// The caller has made others' text printable.
    func print(_ line: String) throws { try print(lines: [line]) }

    /// Writes a long output in parts, so that it is not held twice.
    func print(lines: [String]) throws {
        var bytes: [UInt8] = []
        for line in lines {
            if bytes.count >= 1 << 20 {
                try write(bytes)
                bytes = []
            }
            bytes += line.utf8
            bytes.append(10)
        }
        try write(bytes)
    }

    func print(json object: JSONObject) throws { try write(object.json.line) }

    /// One sentence on standard error.
    func note(_ sentence: String) { printError("peerctl: " + sentence.printable) }

    func printError(_ text: String) { writeError(Array(text.utf8) + [10]) }

    /// A failure is dropped, since there is nowhere left to report it.
    func writeError(_ bytes: [UInt8]) { try? FileDescriptor.standardError.writeAll(bytes) }
}

/// For output that precedes more work or a verdict. Otherwise losing the reader ends the command with exit
/// status 0.
func ignoringReaderGone(_ write: () throws -> Void) throws {
    do { try write() } catch is Console.ReaderGone {}
}
