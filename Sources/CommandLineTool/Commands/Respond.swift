import ControlProtocol

private let topic = Argument(
    name: "TOPIC", kind: .topicFilter,
    summary: "Which requests to answer; * matches any one level, or at the end any ending")
private let handler = Argument.command("Run for each request, with no shell and the body on standard input")
private let defaultJobs = 8
/// Each job may hold a whole message, and takes three descriptors.
private let maxJobs = 256
private let jobs = Option(
    name: "jobs", value: ("N", .number), summary: "Run at most N commands at once (default: \(defaultJobs))")

extension Command {
    static let respond = Command(
        name: "respond",
        usage: ["TOPIC [--from PEER]... [--role ROLE]... [--guests] [--jobs N] -- COMMAND..."],
        summary: "Answer requests with a command's output and exit status",
        details:
            "PEERD_FROM, PEERD_NAME, PEERD_TRUSTED, PEERD_TOPIC and PEERD_ID describe the request. If the"
            + " asker gives up, the command is ended. Its standard error goes to the asker too. It carries on"
            + " when the daemon restarts.",
        arguments: [topic, handler], options: [.audience, .audienceRole, .guests, jobs],
        examples: [
            "peerctl respond uptime -- uptime -p", "peerctl respond 'motor/*' --jobs 1 -- ./motor.py",
        ],
        check: { invocation in
            try invocation.checkCommand(handler, isRequired: true)
            guard (1...maxJobs).contains(invocation.value(of: jobs) ?? defaultJobs) else {
                throw invocation.command.misuse("--jobs takes 1 to \(maxJobs)")
            }
        },
        run: { context in
            let invocation = context.invocation
            let deadline = context.deadlineFromNow()
            try Responder(
                UserCommand(handler, in: context), maxJobs: invocation.value(of: jobs) ?? defaultJobs,
                topic: invocation[topic] ?? "", in: context
            ).run(until: deadline)
            throw context.timedOut()
        })
}
