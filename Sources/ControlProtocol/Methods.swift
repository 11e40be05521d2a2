/// Parameters that several methods share.
extension Field {
    static let peer = Field("peer", .text, "A display name, a peer ID or a prefix of one")
    static let timeout = Field("timeout?", .seconds, "How long to wait, in seconds")
    static let body = [
        Field("body?", .text, "The content, as text"),
        Field("body_base64?", .base64, "The content as base64, in place of body"),
    ]
    static let recipients = [
        Field("to?", .texts, "The recipients"), Field("all?", .flag, "Every connected peer, in place of to"),
        Field("group?", .text, "A group's members, in place of to"),
        Field("trusted?", .flag, "Leave guests out"),
    ]
    static let from = Field("from?", .text, "Only what comes from this peer")
    static let after = Field("after?", .count, "Only stored messages with a higher seq")
    static let limit = Field("limit?", .count, "At most this many")
}

/// The methods about this daemon.
extension Method {
    private static let on = Field("on", .flag, "True to start, false to stop")
    private static let switches: Shape = ["advertising": .flag, "browsing": .flag]
    private static let group = Field("group", .text, "The group's name")

    package static let rpcDiscover = Method(
        "rpc.discover", "Describes every method and event, as an OpenRPC document",
        result: .plain(["type": "object", "required": ["openrpc", "info", "methods"]]))
    package static let daemonStatus = Method(
        "daemon.status", "Describes this daemon",
        result: [
            "id": .peerID, "name": .text, "service": .text, "port": .count, "version": .text,
            "advertising": .flag, "browsing": .flag, "interfaces": .list(.text), "warnings": .list(.finding),
            "peers": ["nearby": .count, "connected": .count], "groups": .list(.text),
            "mesh_keys": .count, "outbox": ["bytes": .count, "limit": .count, "files": .count],
            "inbox": ["bytes": .count, "limit": .count, "last_seq": .count],
            "turned_away?": .list(.turnedAway),
        ])
    package static let daemonID = Method("daemon.id", "Gives this daemon's peer ID", result: ["id": .peerID])
    package static let daemonDoctor = Method(
        "daemon.doctor", "Looks for what keeps peers apart",
        result: ["findings": .list(.finding), "turned_away?": .list(.turnedAway)])
    package static let daemonMetrics = Method(
        "daemon.metrics", "Gives counters and gauges as Prometheus text", result: ["text": .text])
    package static let daemonTicket = Method(
        "daemon.ticket", "Gives a ticket that leads to this daemon", result: ["ticket": .text],
        errors: [.peerUnreachable])

    package static let daemonAdvertise = Method(
        "daemon.advertise", "Starts or stops advertising", [on], result: switches)
    package static let daemonBrowse = Method(
        "daemon.browse", "Starts or stops browsing", [on], result: switches)
    package static let daemonInfo = Method(
        "daemon.info", "Reads or replaces the discovery info", [Field("info?", .pairs, "The new pairs")],
        result: ["info": .pairs], errors: .storing)
    package static let daemonRename = Method(
        "daemon.rename", "Changes the display name", [Field("name", .text, "The new name")],
        result: ["id": .peerID, "name": .text], errors: .storing, isPrivileged: true)
    package static let daemonResetIdentity = Method(
        "daemon.reset_identity", "Replaces the key, and so the ID",
        result: ["id": .peerID, "old_id": .peerID], errors: [.declined, .busy, .storageFailed],
        isPrivileged: true)
    package static let groupJoin = Method(
        "group.join", "Joins a group", [group], result: ["groups": .list(.text)], errors: .storing)
    package static let groupLeave = Method(
        "group.leave", "Leaves a group", [group], result: ["groups": .list(.text)], errors: .storing)
}
