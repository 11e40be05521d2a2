extension Field {
    static let peer = Field("peer", .text, "A display name, a peer ID or a prefix of one")
    static let timeout = Field("timeout", .seconds, "How long to wait")
    static let body = [
        Field("body", .text, "The content, as text"), Field("body_base64", .text, "The content, as base64"),
    ]
    static let on = Field("on", .flag, "Whether to")
    static let pendingID = Field("id", .text, "As pending.list gives it")
    static let recipients = [
        Field("to", .texts, "The recipients"), Field("all", .flag, "Every connected peer, in place of to"),
        Field("group", .text, "A group's members, in place of to"),
        Field("trusted", .flag, "Leave guests out"),
    ]
    static let group = Field("group", .text, "The group's name")
    static let cursor = Field("name", .text, "The cursor's name")
    static let from = Field("from", .text, "Only what comes from this peer")
    static let after = Field("after", .count, "Only stored messages with a higher seq")
}

extension Method {
    package static let daemonStatus = Method("daemon.status", "Describes this daemon")
    package static let daemonID = Method("daemon.id", "Gives this daemon's peer ID")

    package static let daemonDoctor = Method("daemon.doctor", "Looks for what keeps peers apart")
    package static let daemonMetrics = Method(
        "daemon.metrics", "Gives counters and gauges as Prometheus text")
    package static let daemonTicket = Method("daemon.ticket", "Gives a ticket that leads to this daemon")

    package static let daemonAdvertise = Method("daemon.advertise", "Starts or stops advertising", [.on])
    package static let daemonBrowse = Method("daemon.browse", "Starts or stops browsing", [.on])
    package static let daemonInfo = Method(
        "daemon.info", "Reads or replaces the discovery info", [Field("info", .pairs, "The new pairs")])
    package static let daemonRename = Method(
        "daemon.rename", "Changes the display name", [Field("name", .text, "The new name")],
        isPrivileged: true)
    package static let daemonResetIdentity = Method(
        "daemon.reset_identity", "Replaces the key, and so the ID", isPrivileged: true)
    package static let discoveryScan = Method(
        "discovery.scan", "Lists whatever advertises a service type",
        [Field("service", .text, "The type; by default our own"), .timeout])

    package static let peerConnect = Method(
        "peer.connect", "Meets a peer without discovery, and remembers where it is",
        [Field("address", .text, "A host, a host:port or a ticket"), .timeout])
    package static let peerList = Method(
        "peer.list", "Lists the peers that are nearby or connected",
        [
            Field("all", .flag, "Also known peers that are away"),
            Field("match", .pairs, "Only peers whose info has these pairs"),
        ])
    package static let peerWait = Method(
        "peer.wait", "Waits until a peer, or a number of them, is connected",
        [.peer, Field("count", .count, "How many peers, in place of a particular one"), .timeout])
    package static let peerPing = Method("peer.ping", "Measures the round trip to a peer", [.peer, .timeout])
    package static let peerTrust = Method(
        "peer.trust", "Trusts a peer", [Field("peer", .text, "Its full ID")], isPrivileged: true)
    package static let peerUntrust = Method(
        "peer.untrust", "Makes a peer a guest again", [.peer], isPrivileged: true)

    package static let peerBlock = Method(
        "peer.block", "Turns a peer away from now on", [.peer], isPrivileged: true)
    package static let peerUnblock = Method("peer.unblock", "Lifts a block", [.peer], isPrivileged: true)
    package static let peerForget = Method(
        "peer.forget", "Drops a peer's trust, block, pinned names and addresses", [.peer], isPrivileged: true)
    package static let peerInvite = Method(
        "peer.invite", "Asks a peer for a session; closing the connection withdraws the invitation",
        [
            .peer, Field("context", .text, "What its user is shown, as text"),
            Field("context_base64", .text, "The same, as base64"), .timeout,
        ])
    package static let peerDisconnect = Method(
        "peer.disconnect", "Ends a session, until a user on either side acts",
        [.peer, Field("all", .flag, "Every session, in place of one peer's")])
    package static let pendingList = Method("pending.list", "Lists what waits for an answer")
    package static let pendingAccept = Method(
        "pending.accept", "Accepts it, which grants no trust", [.pendingID])
    package static let pendingDecline = Method("pending.decline", "Declines it", [.pendingID])
    package static let pairStart = Method(
        "pair.start", "Starts pairing, and gives the code once the peer has started too", [.peer, .timeout],
        isPrivileged: true)
    package static let pairConfirm = Method(
        "pair.confirm", "Says whether the codes match, and answers once both users have",
        [
            Field("peer", .text, "Its full ID"),
            Field("match", .flag, "Whether both machines show the same code"),
        ],
        isPrivileged: true)

    package static let groupJoin = Method("group.join", "Joins a group", [.group])
    package static let groupLeave = Method("group.leave", "Leaves a group", [.group])

    package static let messageSend = Method(
        "message.send", "Sends a message, and answers once each recipient has it or has failed",
        Field.recipients + Field.body + [
            Field("topic", .text, "A label that readers can filter on"),
            Field("delivery", .text, "stored, live or unreliable"),
            Field("queue", .flag, "Keep it in the outbox until each recipient has it"),
            Field("ttl", .seconds, "How long it may wait in the outbox"),
            Field("key", .text, "The same on each retry, so that the message is stored once"), .timeout,
        ])
    package static let outboxList = Method(
        "outbox.list", "Reads one page of the queued messages, oldest first",
        [Field("after", .count, "The last page's next"), Field("limit", .count, "At most this many")])
    package static let outboxCancel = Method(
        "outbox.cancel", "Drops a queued message", [Field("id", .text, "The message's ID")])
    package static let cursorAck = Method(
        "cursor.ack", "Moves a cursor past the messages that have been dealt with",
        [.cursor, Field("seq", .count, "The last of them")])
    package static let cursorList = Method("cursor.list", "Lists the cursors, and how far behind each is")
    package static let cursorDelete = Method("cursor.delete", "Deletes a cursor", [.cursor])
    package static let requestSend = Method(
        "request.send", "Asks peers, and gives their answers; closing the connection withdraws the request",
        Field.recipients + Field.body + [
            Field("topic", .text, "Picks the responder"),
            Field("stream", .flag, "Send each answer as an event when it comes"), .timeout,
        ])
    package static let requestListen = Method(
        "request.listen", "Sends this connection the requests on a topic",
        [Field("topic", .text, "A topic, or a prefix and *"), Field("guests", .flag, "Guests' requests too")])
    package static let requestReply = Method(
        "request.reply", "Answers a request",
        [Field("id", .text, "From the request event")] + Field.body + [
            Field("exit_status", .count, "0 to 255; 0 by default")
        ])
    package static let messageList = Method(
        "message.list", "Reads one page of the inbox, oldest first",
        [
            .after, Field("limit", .count, "At most this many"), Field("topic", .texts, "Only these topics"),
            .from,
        ])
    package static let eventSubscribe = Method(
        "event.subscribe", "Sends this connection the present peers as events, and then changes",
        [
            Field("types", .texts, "Only these types of event"),
            Field("topics", .texts, "Only messages on these topics"),
            .from, Field("trusted", .flag, "Only what comes from trusted peers"), .after,
            Field("cursor", .text, "Start where this named reader has got to, making it if need be"),
        ])
}
