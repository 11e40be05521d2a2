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
private let publishedTopic = Argument(name: "TOPIC", kind: .topic, summary: "Such as sensors/door/temp")
private let publishedDelivery = Option(
    name: "delivery", value: ("KIND", .delivery),
    summary: "live to subscribers (the default), stored in their inboxes, or unreliable")
private let publishedQueue = Option(
    name: "queue", summary: "Leave it in the outbox, also for cursors on peers that are off")
private let guests = Option(name: "guests", summary: "Also to guests that listen")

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
        check: { invocation in
            try Recipients.check(invocation)
            try checkMessage(invocation, usualDelivery: .stored)
        },
        run: { context in
            try sendMessages(in: context) {
                $0.recipients = Recipients.parameters(context.invocation)
                $0.topic = context.invocation.value(of: topic) ?? .none
            }
        })

    static let publish = Command(
        name: "publish", usage: ["TOPIC MESSAGE...", "TOPIC -", "TOPIC --lines"],
        summary: "Send a message to whoever listens to its topic",
        details:
            "It goes once to each trusted peer, this one included, where a `peerctl watch` or a cursor matches"
            + " the topic. If nobody listens, nothing is sent and it exits 0. With --lines, a line that does not"
            + " reach every subscriber is noted, and the next is sent.",
        arguments: [publishedTopic, .message],
        options: [lines, publishedDelivery, publishedQueue, ttl, key, guests],
        examples: [
            "peerctl publish sensors/door/temp 21.5", "tail -f poses | peerctl publish pose --lines",
            "peerctl publish orders/new --queue 'two coffees'",
        ],
        check: { try checkMessage($0, usualDelivery: $0.has(queue) ? .stored : .live) },
        run: { context in
            try sendMessages(in: context) {
                $0.isPublished = true
                $0.allowsGuests = context.invocation.has(guests)
                $0.topic = Topic(unchecked: context.invocation.text(of: publishedTopic))
                if !context.invocation.has(queue) { $0.delivery = .live }
            }
        })
}

private func checkMessage(_ invocation: Invocation, usualDelivery: Delivery) throws {
    let command = invocation.command
    let hasWords = !invocation.words(of: .message).isEmpty
    if invocation.has(lines), hasWords, !invocation.messageIsStandardInput {
        throw command.misuse("--lines reads standard input, so it takes no MESSAGE")
    }
    if !invocation.has(lines), !hasWords {
        throw command.misuse("\(command.name) needs MESSAGE, or - or --lines for standard input")
    }
    if let option = [queue, key].first(where: invocation.has),
        invocation.value(of: delivery) ?? usualDelivery != .stored
    {
        throw command.misuse("\(option.spelling) is only for --delivery stored")
    }
}

/// `address` fills in whom they are for.
private func sendMessages(in context: Context, address: (inout SendParameters) -> Void) throws {
    let invocation = context.invocation
    var parameters = SendParameters(address)
    parameters.delivery = invocation.value(of: delivery) ?? parameters.delivery
    parameters.isQueued = invocation.has(queue)
    parameters.ttl = invocation.value(of: ttl)
    parameters.key = invocation.value(of: key)
    do { try send(parameters, in: context) } catch let failure as CallFailure {
        Recipients.noteLeftOut(in: failure.details, on: context.console)
        for line in Recipients.outcomeLines(for: failure) { context.console.printError(line) }
        throw failure
    }
}

private func send(_ parameters: SendParameters, in context: Context) throws {
    let invocation = context.invocation
    var parameters = parameters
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
