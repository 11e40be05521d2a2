import Linux
import Model

/// Runs `watch`'s command, for one event at a time.
struct EventRunner {
    enum Outcome { case succeeded, failed, timedOut, skipped }

    /// How many guests are remembered as having been mentioned.
    private static let maxNotedGuests = 256

    private let command: UserCommand
    private let console: Console
    private let deadline: Instant?
    private let servesGuests: Bool
    private var notedGuests: Set<PeerID?> = []

    init(_ command: UserCommand, in context: Context, deadline: Instant?) {
        self.command = command
        self.deadline = deadline
        console = context.console
        servesGuests = context.invocation.has(.guests)
    }

    /// Half a second after the first failure, doubling up to a minute.
    static func pause(afterFailures count: Int) -> Duration {
        min(.milliseconds(250 << min(count, 8)), .seconds(60))
    }

    /// Each guest is mentioned once, so that none can flood the log.
    mutating func skips(_ input: CommandInput) -> Bool {
        guard input.isFromGuest, !servesGuests else { return false }
        if notedGuests.count == Self.maxNotedGuests { notedGuests = [] }
        if notedGuests.insert(input.subject.peer).inserted {
            console.note(
                "skipping \(input.title) and any more from that guest; trust it, or add --guests")
        }
        return true
    }

    /// `isPointless` is asked before each run that would be repeated until it succeeds.
    func run(for input: CommandInput, untilItSucceeds: Bool, isPointless: () -> Bool) throws -> Outcome {
        var failures = 0
        while true {
            if untilItSucceeds, isPointless() { return .skipped }
            let problem: String
            do {
                guard let ending = try attempt(input) else { return .timedOut }
                if ending == .exited(0) { return .succeeded }
                problem = "\(command.name) \(ending)"
            } catch {
                problem = error.description
            }
            // Most likely that is why it failed, and no retry would help.
            if try Poll.wait(for: [.closed(console.output)], until: .zero) == [true] {
                throw Console.ReaderGone()
            }
            guard untilItSucceeds else {
                console.note("\(input.title): \(problem)")
                return .failed
            }
            failures += 1
            let pause = Self.pause(afterFailures: failures)
            console.note("\(input.title): \(problem); trying again in \(pause.spoken)")
            try Poll.wait(for: [], until: .earliest(deadline, SystemClock.now + pause))
            if deadline.hasPassed { return .timedOut }
        }
    }

    /// Nil if the deadline came first. The command shares our process group, so it may use the terminal.
    private func attempt(_ input: CommandInput) throws(SystemError) -> ChildProcess.Ending? {
        let child = try command.start(
            variables: input.variables, file: input.file, input: .holding(input.body), output: nil,
            leadsGroup: false)
        if try Poll.wait(for: [.readable(child.end)], until: deadline) == [true] { return child.wait() }
        try child.stop()
        return nil
    }
}
