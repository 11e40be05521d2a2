/// The methods for messages, requests and events.
extension Method {
    private static let cursor = Field("name", .text, "The cursor's name")
    static let outcome: Shape = [
        "peer": .peerID.orNull, "name": .text, "status": .choice(of: SendOutcome.Status.self),
        "error?": .problem,
    ]
    /// The `left_out?` of a result: the members that were no recipients, because they lack the current mesh key.
    static let leftOut = Shape.list(outcome)
    private static let queuedMessage: Shape = [
        "id": .text, "to": .list(["peer": .peerID, "name": .text, "error?": .problem]), "topic": .text,
        "key": .text.orNull, "size": .count, "time": .time, "ttl": .seconds.orNull,
    ]
    private static let cursorState: Shape = [
        "name": .text, "seq": .count, "behind": .count, "topics": .list(.text), "from": .peerID.orNull,
        "trusted": .flag,
    ]

    package static let messageSend = Method(
        "message.send", "Sends a message, and answers once each recipient has it or has failed",
        Field.recipients + Field.body + [
            Field("topic?", .text, "A label that readers can filter on"),
            Field("delivery?", .choice(of: Delivery.self), "What success means; stored by default"),
            Field("queue?", .flag, "Keep it in the outbox until each recipient has it"),
            Field("ttl?", .seconds, "How long it may wait in the outbox, in seconds"),
            Field("key?", .text, "The same on each retry, so that the message is stored once"), .timeout,
        ], result: ["id": .text, "results": .list(outcome), "left_out?": leftOut],
        errors: .conversing + .storing + [.peerFull, .noListener, .busy, .stopping])
    package static let messageList = Method(
        "message.list", "Reads one page of the inbox, oldest first",
        [
            .after, .limit, Field("last?", .count, "Start so many matching messages before the end"),
            Field("topic?", .texts, "Only these topics"), .from,
        ],
        result: ["messages": .list(EventType.message.shape), "more": .flag, "next": .count],
        errors: .naming + [.storageFailed])
    package static let eventSubscribe = Method(
        "event.subscribe", "Sends this connection the present peers as events, and then changes",
        [
            Field("types?", .texts, "Only these types of event"),
            Field("topics?", .texts, "Only messages on these topics"),
            .from, Field("trusted?", .flag, "Only what comes from trusted peers"), .after,
            Field("cursor?", .text, "Start where this named reader has got to, making it if need be"),
        ], result: [:], errors: .naming + .storing + [.busy])

    package static let outboxList = Method(
        "outbox.list", "Reads one page of the queued messages, oldest first",
        [Field("after?", .count, "The last page's next"), .limit],
        result: ["messages": .list(queuedMessage), "more": .flag, "next": .count], errors: [.storageFailed])
    package static let outboxCancel = Method(
        "outbox.cancel", "Drops a queued message", [Field("id", .text, "The message's ID")],
        result: ["id": .text, "may_have_arrived?": .flag], errors: .storing + [.notFound])

    package static let cursorAck = Method(
        "cursor.ack", "Moves a cursor past the messages that have been dealt with",
        [cursor, Field("seq", .count, "The last of them")], result: [:], errors: .storing + [.notFound])
    package static let cursorList = Method(
        "cursor.list", "Lists the cursors, and how far behind each is",
        result: ["cursors": .list(cursorState)], errors: [.storageFailed])
    package static let cursorDelete = Method(
        "cursor.delete", "Deletes a cursor", [cursor], result: [:], errors: .storing + [.notFound])

    package static let requestSend = Method(
        "request.send", "Asks peers, and gives their answers; closing the connection withdraws the request",
        Field.recipients + Field.body + [
            Field("topic?", .text, "Picks the responder"),
            Field("stream?", .flag, "Send each answer as an event when it comes"), .timeout,
        ], result: ["id": .text, "results": .list(.answer), "left_out?": leftOut],
        errors: .conversing + [.noListener, .busy])
    package static let requestListen = Method(
        "request.listen", "Sends this connection the requests on a topic",
        [
            Field("topic", .text, "A topic, or a prefix and *"),
            Field("guests?", .flag, "Guests' requests too"),
            Field("from?", .texts, "Only the requests of these peers"),
        ],
        result: ["from?": .list(.peerID)], errors: .naming + [.busy])
    package static let requestReply = Method(
        "request.reply", "Answers a request",
        [
            Field("id", .text, "From the request event"), Field("exit_status?", .byte, "0 by default"),
            Field("error_output?", .text, "For the asker's standard error, as text; up to 64 KiB"),
            Field("error_output_base64?", .base64, "The same, as base64"),
        ] + Field.body, result: [:], errors: [.notFound])
}
