import ControlClient
import Linux
import Model

/// A terminal that a command has taken over. It is given back before any signal ends or stops us.
final class Screen {
    enum Input {
        case keys([Key])
        case daemon(Client.Activity)
        /// Something has happened since the last drawing.
        case timeToDraw
    }

    /// Keeps a flood of events or a long paste from being drawn step by step.
    private static let frameInterval = Duration.milliseconds(15)
    private static let escapePause = Duration.milliseconds(100)

    static var isPossible: Bool { Process.environment("TERM") != "dumb" }

    private let terminal: Terminal
    private let output: FileDescriptor
    private let (entering, leaving): (String, String)
    private let signals: TerminalSignals
    private var decoder = KeyDecoder()
    private var pauseEnds: Instant?
    private var frameIsDue: Instant? = SystemClock.now
    private var isTaken = false

    /// `entering` and `leaving` are written each time that the terminal is taken and given back.
    init(_ terminal: Terminal, output: FileDescriptor, entering: String = "", leaving: String) throws {
        (self.terminal, self.output, self.entering, self.leaving) = (terminal, output, entering, leaving)
        signals = try TerminalSignals()
        try take()
    }

    deinit { giveBack() }

    var size: Terminal.Size { terminal.size }

    func write(_ text: String) throws { try output.writeAll(Array(text.utf8)) }

    func giveBack() {
        guard isTaken else { return }
        isTaken = false
        try? write(leaving)
        terminal.restore()
        signals.release()
    }

    func next(from client: Client) throws -> Input {
        while true {
            if frameIsDue.hasPassed {
                frameIsDue = nil
                return .timeToDraw
            }
            let activity = try client.next(
                until: .earliest(frameIsDue, pauseEnds),
                orForAny: [.readable(terminal.descriptor), .readable(signals.descriptor)])
            var keys: [Key] = []
            switch activity {
            case .timedOut:
                guard pauseEnds.hasPassed else { continue }
                keys = decoder.pause()
                pauseEnds = nil
            case .otherReady: keys = try readKeys()
            case .event, .reply:
                scheduleFrame()
                return .daemon(activity)
            }
            scheduleFrame()
            return .keys(keys)
        }
    }

    private func scheduleFrame() { frameIsDue = frameIsDue ?? SystemClock.now + Self.frameInterval }

    private func take() throws {
        try terminal.awaitForeground()
        signals.hold()
        isTaken = true
        try terminal.readKeys()
        try write(entering)
    }

    private func readKeys() throws -> [Key] {
        if case .other(let number) = try signals.next() {
            giveBack()
            signals.obey(number)
            try take()
        }
        guard try Poll.wait(for: [.readable(terminal.descriptor)], until: SystemClock.now)[0],
            let bytes = try terminal.descriptor.read(upTo: 4096)
        else { return [] }
        guard !bytes.isEmpty else { throw PeerError(.cancelled, "the terminal has closed") }
        let keys = decoder.decode(bytes)
        pauseEnds = decoder.awaitsPause ? SystemClock.now + Self.escapePause : nil
        return keys
    }
}
