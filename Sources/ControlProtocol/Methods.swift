extension Field {
    static let peer = Field("peer", .text, "A display name, a peer ID or a prefix of one")
    static let timeout = Field("timeout", .seconds, "How long to wait")
    static let body = [
        Field("body", .text, "The content, as text"), Field("body_base64", .text, "The content, as base64"),
    ]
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

    package static let peerConnect = Method(
        "peer.connect", "Meets a peer without discovery, and remembers where it is",
        [Field("address", .text, "A host, a host:port or a ticket"), .timeout])
    package static let peerList = Method(
        "peer.list", "Lists the peers that are nearby or connected",
        [Field("all", .flag, "Also known peers that are away")])
    package static let peerWait = Method(
        "peer.wait", "Waits until a peer, or a number of them, is connected",
        [.peer, Field("count", .count, "How many peers, in place of a particular one"), .timeout])
    package static let peerPing = Method("peer.ping", "Measures the round trip to a peer", [.peer, .timeout])
    package static let peerTrust = Method(
        "peer.trust", "Trusts a peer", [Field("peer", .text, "Its full ID")], isPrivileged: true)
    package static let peerUntrust = Method(
        "peer.untrust", "Makes a peer a guest again", [.peer], isPrivileged: true)

    package static let messageSend = Method(
        "message.send", "Sends a message, and answers once each recipient has it or has failed",
        [Field("to", .texts, "The recipients")] + Field.body + [
            Field("topic", .text, "A label that readers can filter on"), Field("delivery", .text, "stored"),
            .timeout,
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
        ])
}
