import ControlClient
import ControlProtocol
import Linux
import Model

/// A connection to the daemon that is made anew whenever the daemon has gone and come back.
final class LastingClient {
    private static let shortestPause = Duration.milliseconds(50)
    private static let longestPause = Duration.seconds(1)

    /// Nil while the daemon is away.
    private(set) var client: Client?
    private let context: Context
    private let setUp: (Client) throws -> Void
    private let onLoss: () -> Void
    private var pause = shortestPause
    private var nextAttempt = Instant.zero
    /// What was last said to keep us from a daemon that may well be back.
    private var obstacle: String?

    /// `setUp` makes the calls that each connection starts with. Any failure of the first one is thrown.
    init(_ context: Context, setUp: @escaping (Client) throws -> Void, onLoss: @escaping () -> Void = {})
        throws
    {
        self.context = context
        self.setUp = setUp
        self.onLoss = onLoss
        let client = try context.connect()
        try setUp(client)
        self.client = client
    }

    /// Like `Client.next`, but `timedOut` may come early: when the daemon goes, and while it is away.
    func next(until deadline: Instant?, orForAny others: [Poll.Interest?] = []) throws -> Client.Activity {
        if let client {
            do { return try client.next(until: deadline, orForAny: others) } catch { try survive(error) }
        } else if try Poll.wait(for: others, until: .earliest(deadline, nextAttempt)).contains(true) {
            return .otherReady
        } else if SystemClock.now >= nextAttempt {
            try reconnect()
        }
        return .timedOut
    }

    /// Starts waiting for the daemon if `failure` means that it has gone, and otherwise throws it.
    func survive(_ failure: CallFailure) throws(CallFailure) {
        guard [.noDaemon, .stopping].contains(failure.error.name) else { throw failure }
        guard client.take() != nil else { return }
        pause = Self.shortestPause
        nextAttempt = SystemClock.now + pause
        onLoss()
        context.console.note("the daemon went away; waiting for it to come back")
    }

    private func reconnect() throws {
        pause = min(pause * 2, Self.longestPause)
        defer { nextAttempt = SystemClock.now + pause }
        let client: Client
        do { client = try context.connect() } catch {
            guard error.error.name != .noDaemon, error.error.message != obstacle else { return }
            obstacle = error.error.message
            return context.console.note("still waiting: \(error.error.message)")
        }
        obstacle = nil
        do {
            try setUp(client)
        } catch let failure as CallFailure
            where [.noDaemon, .stopping, .busy, .timeout].contains(failure.error.name)
        {
            return
        }
        self.client = client
        context.console.note("the daemon is back")
    }
}
