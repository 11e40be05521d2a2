import ControlClient
import ControlProtocol
import Model

private let lines = Option(name: "lines", summary: "Send each line of standard input as a message")
private let topic = Option(name: "topic", value: ("TOPIC", .topic), summary: "Label the message")
private let delivery = Option(
    name: "delivery", value: ("KIND", .delivery),
    summary: "stored in the peer's inbox (the default), live to a subscriber, or unreliable")
private let queue = Option(name: "queue", summary: "Leave it in the outbox, to go whenever the peer is there")
private let ttl = Option(
    name: "ttl", value: ("TIME", .duration), summary: "Drop a message that has not arrived in this time")
private let key = Option(
    name: "key", value: ("KEY", .text), summary: "Messages sent with the same key are stored only once")

extension Command {
    static let send = Command(
        name: "send",
        usage: ["PEER MESSAGE...", "PEER -", "PEER --lines", "--to PEER|--all|--group GROUP MESSAGE..."],
        summary: "Send a message, and wait until the peer has stored it",
        details: "It prints nothing if all goes well, and each recipient's outcome if any fails. Each message"
            + " has \(Limits.sendTimeout.spoken) to arrive unless --timeout says otherwise.",
        arguments: [Recipients.argument, .message],
        options: Recipients.options + [lines, topic, delivery, queue, ttl, key],
        examples: [
            "peerctl send bob hello there", "peerctl send bob --topic photos - < door.jpg",
            "tail -f sensor.log | peerctl send --all --lines --delivery live",
            "peerctl send --group kiosks --queue --ttl 1d reload",
        ],
        check: checkSend,
        run: { context in
            do { try sendMessages(context) } catch let failure as CallFailure {
                Recipients.noteLeftOut(in: failure.details, on: context.console)
                for line in Recipients.outcomeLines(for: failure) { context.console.printError(line) }
                throw failure
            }
        })
}

private func checkSend(_ invocation: Invocation) throws {
    let command = invocation.command
    try Recipients.check(invocation)
    let hasWords = !invocation.words(of: .message).isEmpty
    if invocation.has(lines), hasWords, !invocation.messageIsStandardInput {
        throw command.misuse("--lines reads standard input, so it takes no MESSAGE")
    }
    if !invocation.has(lines), !hasWords {
        throw command.misuse("send needs MESSAGE, or - or --lines for standard input")
    }
    if let option = [queue, key].first(where: invocation.has),
        invocation.value(of: delivery) ?? Delivery.stored != .stored
    {
        throw command.misuse("\(option.spelling) is only for --delivery stored")
    }
}

private func sendMessages(_ context: Context) throws {
    let invocation = context.invocation
    var parameters = SendParameters {
        $0.recipients = Recipients.parameters(invocation)
        $0.topic = invocation.value(of: topic) ?? .none
        $0.delivery = invocation.value(of: delivery) ?? .stored
        $0.isQueued = invocation.has(queue)
        $0.ttl = invocation.value(of: ttl)
        $0.key = invocation.value(of: key)
    }
    if invocation.has(lines) { return try LineSender(parameters, in: context).run() }
    parameters.body = try context.messageBody()
    do {
        let result = try context.call(Methods.messageSend, defaultTimeout: Limits.sendTimeout) {
            $0 = parameters
        }
        Recipients.noteLeftOut(in: result.fields, on: context.console)
        try context.show(result.fields)
    } catch let failure as CallFailure where !parameters.isQueued && parameters.delivery == .stored {
        throw failure.suggestingQueue
    }
}
