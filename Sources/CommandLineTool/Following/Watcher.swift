import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `watch`: shows each event or runs the command for it, and only then moves past it.
struct Watcher {
    let context: Context
    let feed: EventFeed
    let selection: EventSelection
    let deadline: Instant?
    let wanted: Int?
    let isRaw: Bool
    var runner: EventRunner?
    var seen = 0
    var failures = 0

    mutating func run() throws {
        do {
            while seen != wanted {
                if let event = try next() { try handle(event) }
            }
            // Events that come while the daemon is waited for are not finished, so the next run gets them.
            while try !feed.settle() { _ = try next() }
        } catch let gone as Console.ReaderGone {
            try feed.settle()
            throw gone
        }
        guard failures == 0 else {
            throw PeerError(.commandFailed, "the command failed for \(failures) of \(seen.counting("event"))")
        }
    }

    private var timeout: PeerError {
        context.timedOut(adding: wanted.map { ", with \(seen) of \($0.counting("event"))" } ?? "")
    }

    private func next() throws -> DaemonEvent? {
        if deadline.hasPassed { throw timeout }
        switch try feed.next(until: deadline, orFor: .closed(context.console.output)) {
        case .event(let event): return event
        case .otherReady: throw Console.ReaderGone()
        case .reply, .timedOut: return nil
        }
    }

    private mutating func handle(_ event: DaemonEvent) throws {
        guard event.type != .value || selection.isAsked(.value) else { return }
        let counts = selection.counts(event.type)
        guard runner != nil, counts else {
            try show(event)
            if counts { seen += 1 }
            return try feed.finish(event)
        }
        let input = try CommandInput(event)
        if runner?.skips(input) == true { return try feed.finish(event) }
        // With the cursor on disk before each run, not even a power cut repeats more than one message.
        // If the daemon has gone, it sends this one again when it is back.
        if feed.keeps(event), try !feed.settle() { return }
        switch try runner?.run(
            for: input, untilItSucceeds: feed.keeps(event), isPointless: { hasLostFile(event) })
        {
        case .timedOut: throw timeout
        case .skipped:
            context.console.note("skipping \(input.title): its file \(FilePath(input.file).quoted) has gone")
        case .failed: failures += 1
        default: break
        }
        seen += 1
        try feed.finish(event)
    }

    /// Whether the file that a message tells of has been received or deleted. In doubt, it has not.
    private func hasLostFile(_ event: DaemonEvent) -> Bool {
        guard case .message(let message)? = try? event.content, let file = message.file else { return false }
        if file.isGone { return true }
        let path = FilePath(file.path)
        do {
            let source = try ReceiveSource(context.connect())
            guard let listed = try source.file(named: FileName(message.body), from: message.from),
                listed.path == path
            else { return try path.stampIfPresent() == nil }
            return listed.seq != nil && listed.seq != message.seq
        } catch {
            return false
        }
    }

    /// Where standard output is a command's or holds only bodies, other events go to standard error.
    private func show(_ event: DaemonEvent) throws {
        let console = context.console
        if runner != nil {
            try console.note(event: event)
        } else if context.wantsJSON {
            try console.print(json: event.fields)
        } else if !isRaw {
            try console.print(
                EventLine(event, onTerminal: console.isTerminal).timedText(inColour: console.usesColour))
        } else if let body = try event.body {
            try console.write((console.isTerminal ? Array(body.escaped.utf8) : body) + [10])
        } else {
            try console.note(event: event)
        }
    }
}

extension DaemonEvent {
    /// That of a message or a value.
    fileprivate var body: [UInt8]? {
        get throws(CallFailure) {
            switch try content {
            case .message(let message): message.body
            case .value(let value): value.body
            default: nil
            }
        }
    }
}
