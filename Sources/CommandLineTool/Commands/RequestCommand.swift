import ControlClient
import ControlProtocol
import Linux
import Model

private let topic = Argument(name: "TOPIC", kind: .topic, summary: "Which responder is to answer")

extension Command {
    static let request = Command(
        name: "request",
        usage: ["PEER TOPIC [MESSAGE...]", "--to PEER|--all|--group GROUP TOPIC [MESSAGE...]"],
        summary: "Ask peers that run `peerctl respond`, and print the answers",
        details: "With one recipient it exits with the responder's status, and with several 0 only if all"
            + " answered 0. It waits \(Limits.sendTimeout.spoken) unless --timeout says otherwise.",
        arguments: [Recipients.argument, topic, .message], options: Recipients.options,
        examples: [
            "peerctl request bob motor/speed 40", "peerctl request --group kiosks uptime --timeout 5",
        ],
        check: { try Recipients.check($0) },
        run: ask)
}

private func ask(_ context: Context) throws {
    let invocation = context.invocation
    let timeout = context.timeout ?? Limits.sendTimeout
    let body = try context.messageBody()
    let client = try context.connect()
    client.submit(
        Call(Methods.requestSend) {
            $0.recipients = Recipients.parameters(invocation)
            $0.topic = Topic(unchecked: invocation.text(of: topic))
            $0.body = body
            $0.timeout = timeout
            $0.isStreamed = true
        })
    let deadline = SystemClock.now + timeout
    while true {
        // Time spent on a slow reader of our output is not the daemon's fault.
        switch try client.next(until: max(deadline, SystemClock.now) + Client.margin) {
        case .event(let event) where event.type == .answer: try show(event, in: context)
        case .reply(_, let outcome): return try conclude(outcome, in: context)
        case .timedOut: throw client.silence(lasting: timeout + Client.margin)
        case .event, .otherReady: break
        }
    }
}

private func show(_ event: DaemonEvent, in context: Context) throws {
    let console = context.console
    // The exit status is the responders' verdict, whether or not their answers are read.
    func write(_ bytes: [UInt8]) throws { try ignoringReaderGone { try console.write(bytes) } }
    if context.wantsJSON { return try write(event.fields.json.line) }
    guard case .answer(let answer) = try event.content else { return }
    let isNamed = Recipients.mayBeSeveral(context.invocation)
    if isNamed || console.isTerminal {
        try answer.render(isNamed: isNamed, to: write)
    } else {
        try write(answer.body ?? [])
    }
    if isNamed || FileDescriptor.standardError.isTerminal {
        answer.renderErrorOutput(isNamed: isNamed, to: console.writeError)
    } else {
        console.writeError(answer.errorOutput)
    }
    if isNamed, let problem = answer.problem { console.note(problem) }
}

private func conclude(_ outcome: Result<JSONObject, CallFailure>, in context: Context) throws {
    switch outcome {
    case .success(let result):
        Recipients.noteLeftOut(in: result, on: context.console)
        let statuses = try result.decoded(as: AnswersReply.self).results.map(\.exitStatus)
        guard let status = statuses.first(where: { $0 != 0 }) else { return }
        throw RemoteExit(status: statuses.count == 1 ? status ?? 1 : 1)
    case .failure(let failure):
        Recipients.noteLeftOut(in: failure.details, on: context.console)
        let answers = try? AnswersReply(fields: failure.details).results
        guard !context.wantsJSON, Recipients.mayBeSeveral(context.invocation), let answers, !answers.isEmpty
        else { throw failure }
        let answered = answers.count { $0.error == nil }
        throw PeerError(failure.error.name, "\(answered) of \(answers.count.counting("peer")) answered")
    }
}
