import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `hold`: sets the value on each connection to the daemon, for as long as the command runs.
struct Holder {
    private let context: Context
    private let daemon: LastingClient
    private let deadline: Instant?

    /// The value is held once this returns.
    init(_ parameters: ValueSetParameters, in context: Context) throws {
        self.context = context
        deadline = context.deadlineFromNow()
        daemon = try LastingClient(context) { try $0.call(Methods.valueSet, parameters) }
    }

    /// With no command, it ends only by failing.
    func run(_ command: UserCommand?) throws {
        let child = try command?.start(
            variables: [:], input: context.console.input, output: nil, leadsGroup: false)
        while !deadline.hasPassed {
            // With a deadline of its own, the client does not give up on a daemon that is frozen, which
            // would end the command.
            let wake = deadline ?? SystemClock.now + .seconds(3600)
            if case .otherReady = try daemon.next(until: wake, orForAny: [child.map { .readable($0.end) }]),
                let status = child?.wait().status
            {
                guard status == 0 else { throw RemoteExit(status: status) }
                return
            }
        }
        try child?.stop()
        throw context.timedOut()
    }
}
