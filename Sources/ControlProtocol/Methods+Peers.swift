/// The methods that find peers, meet them and decide what they may do.
extension Method {
    private static let fullID = Field("peer", .peerID, "Its full ID")
    private static let pendingID = Field("id", .text, "As pending.list gives it")
    private static let instance: Shape = [
        "instance": .text, "type": .text, "host": .text, "port": .count, "addresses": .list(.text),
        "name": .text, "kind": .choice("peerd", "multipeer", "other"), "txt": .pairs,
    ]

    package static let discoveryScan = Method(
        "discovery.scan", "Lists whatever advertises a service type",
        [Field("service?", .text, "The type; by default our own"), .timeout],
        result: ["instances": .list(instance)], errors: [.busy])
    package static let peerConnect = Method(
        "peer.connect", "Meets a peer without discovery, and remembers where it is",
        [Field("address", .text, "A host, a host:port or a ticket"), .timeout], result: ["peer": .peer],
        errors: .reaching + [.busy])
    package static let peerList = Method(
        "peer.list", "Lists the peers that are nearby or connected",
        [
            Field("all?", .flag, "Also known peers that are away"),
            Field("match?", .pairs, "Only peers whose info has these pairs"),
        ], result: ["peers": .list(.peer)])
    package static let peerWait = Method(
        "peer.wait", "Waits until a peer, or a number of them, is connected",
        [.peer.optional, Field("count?", .count, "How many peers, in place of a particular one"), .timeout],
        result: ["peers": .list(.peer)], errors: [.timeout, .peerAmbiguous, .peerKeyChanged, .declined])
    package static let peerPing = Method(
        "peer.ping", "Measures the round trip to a peer", [.peer, .timeout],
        result: [
            "peer": .peerID, "name": .text, "rtt": .seconds, "path": .text.orNull, "via": .list(.peerID),
            "address": .text.orNull,
        ], errors: .reaching)

    package static let peerInvite = Method(
        "peer.invite", "Asks a peer for a session; closing the connection withdraws the invitation",
        [
            .peer, Field("context?", .text, "What its user is shown, as text"),
            Field("context_base64?", .base64, "The same as base64, in place of context"), .timeout,
        ], result: ["peer": .peer], errors: .reaching)
    package static let peerDisconnect = Method(
        "peer.disconnect", "Ends a session, until a user on either side acts",
        [.peer.optional, Field("all?", .flag, "Every session, in place of one peer's")],
        result: ["peers": .list(.peer)], errors: .naming)
    package static let pendingList = Method(
        "pending.list", "Lists what waits for an answer",
        result: ["pending": .list(.either(.invitation, .fileOffer))])
    package static let pendingAccept = Method(
        "pending.accept", "Accepts what waits, which grants no trust", [pendingID],
        result: .either(.pendingSummary, .fileOffer),
        errors: [.notFound])
    package static let pendingDecline = Method(
        "pending.decline", "Declines what waits", [pendingID], result: .either(.pendingSummary, .fileOffer),
        errors: [.notFound])

    package static let pairStart = Method(
        "pair.start", "Starts pairing, and gives the code once the peer has started too", [.peer, .timeout],
        result: ["peer": .peerID, "name": .text.orNull, "code": .text], errors: .reaching + [.busy],
        isPrivileged: true)
    package static let pairConfirm = Method(
        "pair.confirm", "Says whether the codes match, and answers once both users have",
        [fullID, Field("match", .flag, "Whether both machines show the same code")], result: ["peer": .peer],
        errors: .storing + [.notFound, .declined, .timeout], isPrivileged: true)
    package static let peerTrust = Method(
        "peer.trust", "Trusts a peer", [fullID], result: ["peer": .peer], errors: .storing, isPrivileged: true
    )
    package static let peerUntrust = Method(
        "peer.untrust", "Makes a peer a guest again", [.peer], result: ["peer": .peer],
        errors: .naming + .storing + [.declined], isPrivileged: true)
    package static let peerBlock = Method(
        "peer.block", "Turns a peer away from now on", [.peer], result: ["peer": .peer],
        errors: .naming + .storing, isPrivileged: true)
    package static let peerUnblock = Method(
        "peer.unblock", "Lifts a block", [.peer], result: ["peer": .peer], errors: .naming + .storing,
        isPrivileged: true)
    package static let peerForget = Method(
        "peer.forget", "Drops a peer's trust, block, pinned names and addresses, and what is queued for it",
        [.peer],
        result: ["peer": .peer, "dropped_messages": .count, "dropped_files": .count, "mesh_key": .flag],
        errors: .naming + .storing, isPrivileged: true)
}
