import Model

/// Every method of the control protocol. The types of their parameters and replies are in `Records`.
package enum Methods {
    // MARK: This daemon

    package static let rpcDiscover = Method<NoMembers, OpenRPCDocument>(
        "rpc.discover", "Describes every method and event, as an OpenRPC document", access: .anyone)
    package static let daemonStatus = Method<NoMembers, DaemonStatus>(
        "daemon.status", "Describes this daemon", access: .anyone)
    package static let daemonID = Method<NoMembers, IdentityReply>(
        "daemon.id", "Gives this daemon's peer ID", access: .anyone)
    package static let daemonDoctor = Method<NoMembers, DoctorReply>(
        "daemon.doctor", "Looks for what keeps peers apart", access: .anyone)
    package static let daemonMetrics = Method<NoMembers, MetricsReply>(
        "daemon.metrics", "Gives counters and gauges as Prometheus text", access: .anyone)
    package static let daemonTicket = Method<NoMembers, TicketReply>(
        "daemon.ticket", "Gives a ticket that leads to this daemon", access: .anyone,
        errors: [.peerUnreachable])
    package static let daemonAdvertise = Method<SwitchParameters, SwitchesReply>(
        "daemon.advertise", "Starts or stops advertising", access: .wholeMachine)
    package static let daemonBrowse = Method<SwitchParameters, SwitchesReply>(
        "daemon.browse", "Starts or stops browsing", access: .wholeMachine)
    package static let daemonInfo = Method<InfoParameters, InfoReply>(
        "daemon.info", "Reads or replaces the discovery info", access: .anyone,
        errors: .storing + [.notAllowed])
    package static let daemonRename = Method<RenameParameters, RenameReply>(
        "daemon.rename", "Changes the display name", access: .privileged, errors: .storing + [.declined])
    package static let daemonResetIdentity = Method<NoMembers, ResetIdentityReply>(
        "daemon.reset_identity", "Replaces the key, and so the ID", access: .privileged,
        errors: [.declined, .busy, .storageFailed])
    package static let groupJoin = Method<GroupParameters, GroupsReply>(
        "group.join", "Joins a group", access: .wholeMachine, errors: .storing)
    package static let groupLeave = Method<GroupParameters, GroupsReply>(
        "group.leave", "Leaves a group", access: .wholeMachine, errors: .storing)

    // MARK: Finding and meeting peers

    package static let discoveryScan = Method<ScanParameters, ScanReply>(
        "discovery.scan", "Lists whatever advertises a service type", access: .anyone, errors: [.busy])
    package static let peerConnect = Method<ConnectParameters, PeerReply>(
        "peer.connect", "Meets a peer without discovery, and remembers where it is", access: .wholeMachine,
        errors: .reaching + [.busy])
    package static let peerList = Method<PeerListParameters, PeersReply>(
        "peer.list", "Lists the peers that are nearby or connected", access: .anyone)
    package static let peerWait = Method<WaitParameters, PeersReply>(
        "peer.wait", "Waits until a peer, or a number of them, is connected", access: .anyone,
        errors: [.timeout, .peerAmbiguous, .peerKeyChanged, .declined])
    package static let peerPing = Method<PingParameters, PingReply>(
        "peer.ping", "Measures the round trip to a peer", access: .anyone, errors: .reaching)
    package static let peerInvite = Method<InviteParameters, PeerReply>(
        "peer.invite", "Asks a peer for a session; closing the connection withdraws the invitation",
        access: .wholeMachine,
        errors: .reaching)
    package static let peerDisconnect = Method<DisconnectParameters, PeersReply>(
        "peer.disconnect", "Ends a session, until a user on either side acts", access: .wholeMachine,
        errors: .naming)
    package static let pendingList = Method<NoMembers, PendingReply>(
        "pending.list", "Lists what waits for an answer", access: .byTopic)
    package static let pendingAccept = Method<Identified, Pending>(
        "pending.accept", "Accepts what waits, which grants no trust", access: .byTopic, errors: [.notFound])
    package static let pendingDecline = Method<Identified, Pending>(
        "pending.decline", "Declines what waits", access: .byTopic, errors: [.notFound])

    // MARK: Trust

    package static let pairStart = Method<PairStartParameters, PairStartReply>(
        "pair.start", "Starts pairing, and gives the code once the peer has started too", access: .privileged,
        errors: .reaching + [.busy])
    package static let pairConfirm = Method<PairConfirmParameters, PeerReply>(
        "pair.confirm", "Says whether the codes match, and answers once both users have", access: .privileged,
        errors: .storing + [.notFound, .declined, .timeout])
    package static let peerTrust = Method<TrustParameters, PeerReply>(
        "peer.trust", "Trusts a peer", access: .privileged, errors: .storing + [.notTrusted])
    package static let peerUntrust = Method<PeerParameters, PeerReply>(
        "peer.untrust", "Makes a peer a guest again", access: .privileged,
        errors: .naming + .storing + [.declined])
    package static let peerBlock = Method<PeerParameters, PeerReply>(
        "peer.block", "Turns a peer away from now on", access: .privileged, errors: .naming + .storing)
    package static let peerUnblock = Method<PeerParameters, PeerReply>(
        "peer.unblock", "Lifts a block", access: .privileged, errors: .naming + .storing)
    package static let peerForget = Method<PeerParameters, ForgetReply>(
        "peer.forget", "Drops a peer's trust, block, pinned names and addresses, and what is queued for it",
        access: .privileged,
        errors: .naming + .storing)

    // MARK: Fleets and rules

    package static let fleetCreate = Method<FleetCreateParameters, FleetReply>(
        "fleet.create", "Makes a fleet, with this machine as its administrator", access: .privileged,
        errors: .storing + [.declined])
    package static let fleetToken = Method<TokenParameters, TokenReply>(
        "fleet.token", "Makes a token with which machines can join", access: .privileged, errors: .signing)
    package static let fleetTokens = Method<NoMembers, TokensReply>(
        "fleet.tokens", "Lists the fleet's tokens, without their secrets", access: .privileged,
        errors: [.noFleet])
    package static let fleetWithdraw = Method<Identified, NoMembers>(
        "fleet.withdraw", "Withdraws a token for good", access: .privileged, errors: .signing + [.notFound])
    package static let fleetJoin = Method<FleetJoinParameters, FleetReply>(
        "fleet.join", "Joins a fleet, through an administrator's machine that is in reach",
        access: .privileged,
        errors: .storing + [
            .timeout, .wrongFleet, .tokenUnknown, .tokenUsedUp, .tokenExpired, .tokenWithdrawn, .removed,
            .notTrusted,
            .fleetFull, .protocolError,
        ])
    package static let fleetLeave = Method<FleetLeaveParameters, NoMembers>(
        "fleet.leave", "Forgets the fleet on this machine", access: .privileged,
        errors: .storing + [.noFleet, .declined])
    package static let fleetAdd = Method<FleetAddParameters, MemberReply>(
        "fleet.add", "Enrols a key with no token", access: .privileged, errors: .signing + .namingMember)
    package static let fleetList = Method<NoMembers, MembersReply>(
        "fleet.list", "Lists the fleet's members, and the keys that it has removed", access: .anyone,
        errors: [.noFleet])
    package static let fleetRole = Method<FleetRoleParameters, MemberReply>(
        "fleet.role", "Replaces a member's roles", access: .privileged, errors: .signing + .namingMember)
    package static let fleetRename = Method<FleetRenameParameters, MemberReply>(
        "fleet.rename", "Changes a member's name", access: .privileged, errors: .signing + .namingMember)
    package static let fleetRemove = Method<PeerParameters, MemberReply>(
        "fleet.remove", "Removes a key for good, and withdraws the token that it joined with",
        access: .privileged,
        errors: .signing + .namingMember)
    package static let fleetRules = Method<RulesParameters, RulesReply>(
        "fleet.rules", "Gives the fleet's rules; root or the daemon's own user may replace them",
        access: .anyone,
        errors: .signing + [.permissionDenied, .declined])
    package static let fleetExport = Method<NoMembers, SigningKey>(
        "fleet.export", "Gives the fleet's signing key", access: .privileged,
        errors: [.noFleet, .noSigningKey])
    package static let fleetImport = Method<SigningKey, FleetReply>(
        "fleet.import", "Makes this machine an administrator of a signing key's fleet", access: .privileged,
        errors: .storing + [.wrongFleet, .removed])
    package static let ruleCheck = Method<RuleCheckParameters, RuleCheckReply>(
        "rule.check", "Says whether this machine would allow something, and by which rule", access: .anyone,
        errors: .naming + [.notFound])

    // MARK: Messages

    package static let messageSend = Method<SendParameters, SendReply>(
        "message.send", "Sends a message, and answers once each recipient has it or has failed",
        access: .byTopic,
        errors: .conversing + .storing + [.peerFull, .noListener, .busy, .stopping])
    package static let messageList = Method<MessageListParameters, Page<ReceivedMessage>>(
        "message.list", "Reads one page of the inbox, oldest first", access: .byTopic,
        errors: .naming + [.storageFailed])
    package static let eventSubscribe = Method<SubscribeParameters, NoMembers>(
        "event.subscribe", "Sends this connection the present peers as events, and then changes",
        access: .byTopic,
        errors: .naming + .storing + [.busy])
    package static let outboxList = Method<OutboxListParameters, Page<QueuedMessage>>(
        "outbox.list", "Reads one page of the queued messages, oldest first", access: .byTopic,
        errors: [.storageFailed])
    package static let outboxCancel = Method<Identified, OutboxCancelReply>(
        "outbox.cancel", "Drops a queued message", access: .byTopic, errors: .storing + [.notFound])
    package static let cursorAck = Method<AcknowledgeParameters, NoMembers>(
        "cursor.ack", "Moves a cursor past the messages that have been dealt with", access: .byTopic,
        errors: .storing + [.notFound])
    package static let cursorList = Method<NoMembers, CursorsReply>(
        "cursor.list", "Lists the cursors, and how far behind each is", access: .byTopic,
        errors: [.storageFailed])
    package static let cursorDelete = Method<CursorParameters, NoMembers>(
        "cursor.delete", "Deletes a cursor", access: .byTopic, errors: .storing + [.notFound])

    // MARK: Values

    package static let valueSet = Method<ValueSetParameters, ValueSetReply>(
        "value.set", "Sets our value of a key, and answers once a lasting one is on disk", access: .byTopic,
        errors: .storing)
    package static let valueUnset = Method<ValueUnsetParameters, NoMembers>(
        "value.unset", "Drops our value of a key", access: .byTopic, errors: .storing)
    package static let valueList = Method<ValueListParameters, ValuesReply>(
        "value.list", "Reads one page of every writer's values", access: .byTopic,
        errors: .naming + [.storageFailed])

    // MARK: Shares

    package static let shareBegin = Method<ShareBeginParameters, NoMembers>(
        "share.begin", "Starts a share's next version, on this connection", access: .byTopic,
        errors: .storing + [.busy])
    package static let shareAdd = Method<ShareEntries, WantedReply>(
        "share.add", "Lists more of the folder, and gives the indexes of the files to put", access: .byTopic,
        errors: .publishing)
    package static let sharePut = Method<ShareFileParameters, NoMembers>(
        "share.put", "Gives a wanted file, by its descriptor", access: .byTopic, errors: .publishing)
    package static let shareCommit = Method<NoMembers, ShareReply>(
        "share.commit", "Publishes the version, once it is on disk", access: .byTopic, errors: .publishing)
    package static let shareRemove = Method<ShareNameParameters, NoMembers>(
        "share.remove", "Withdraws our version of a share, and frees our copy", access: .byTopic,
        errors: .storing + [.notFound])
    package static let shareList = Method<ShareListParameters, SharesReply>(
        "share.list", "Reads one page of the shares, with their mirrors", access: .byTopic,
        errors: [.storageFailed])
    package static let shareWait = Method<ShareWaitParameters, NoMembers>(
        "share.wait", "Waits until the recipients' mirrors have our newest version", access: .byTopic,
        errors: .reaching + [.notFound, .storageFailed])
    package static let shareOpen = Method<ShareOpenParameters, ShareReply>(
        "share.open", "Fetches the newest version, and keeps it for this connection", access: .byTopic,
        errors: .reaching + .storing + [.notFound, .invalidShare, .checksumMismatch])
    package static let shareEntries = Method<NoMembers, ShareEntries>(
        "share.entries", "Reads the next page of the open version; an empty one is its end", access: .byTopic,
        errors: .mirroring)
    package static let shareGet = Method<ShareFileParameters, NoMembers>(
        "share.get", "Writes a file of the latest page to the descriptor of an empty file", access: .byTopic,
        errors: .mirroring)
    package static let shareConfirm = Method<NoMembers, NoMembers>(
        "share.confirm", "Tells others that this machine's mirror has the open version, and closes it",
        access: .byTopic, errors: .storing + [.notFound])

    // MARK: Requests and streams

    package static let requestSend = Method<RequestParameters, AnswersReply>(
        "request.send", "Asks peers, and gives their answers; closing the connection withdraws the request",
        access: .byTopic,
        errors: .conversing + [.noListener, .busy])
    package static let requestListen = Method<RequestListenParameters, ListenReply>(
        "request.listen", "Sends this connection the requests on a topic", access: .byTopic,
        errors: .naming + [.busy])
    package static let requestReply = Method<ReplyParameters, NoMembers>(
        "request.reply", "Answers a request", access: .byTopic, errors: [.notFound])
    package static let streamOpen = Method<StreamOpenParameters, StreamReply>(
        "stream.open", "Opens a byte stream, and answers once a listener has accepted it", access: .byTopic,
        errors: .conversing + [.noListener, .busy])
    package static let streamListen = Method<StreamListenParameters, ListenReply>(
        "stream.listen", "Tells this connection of the streams that peers open under a name",
        access: .byTopic,
        errors: .naming + [.busy])
    package static let streamAccept = Method<StreamAcceptParameters, StreamReply>(
        "stream.accept", "Accepts a stream", access: .byTopic, errors: .streaming)
    package static let streamDecline = Method<Identified, NoMembers>(
        "stream.decline", "Declines a stream", access: .byTopic)
    package static let streamEnd = Method<StreamEndParameters, NoMembers>(
        "stream.end", "Confirms that the end of what the client writes is meant", access: .byTopic,
        errors: .streaming)
    package static let streamAbort = Method<Identified, NoMembers>(
        "stream.abort", "Breaks a stream", access: .byTopic)
    package static let streamWait = Method<Identified, StreamTotals>(
        "stream.wait", "Answers once a stream has ended cleanly and the other side has everything",
        access: .byTopic,
        errors: .streaming)

    // MARK: Files

    package static let fileSend = Method<FileSendParameters, FileSendReply>(
        "file.send", "Sends a file or a folder, and answers once each recipient has it or has failed",
        access: .byTopic,
        errors: .conversing + .storing + [
            .peerFull, .cancelled, .sourceChanged, .interrupted, .invalidArchive, .checksumMismatch, .busy,
            .stopping,
        ])
    package static let fileEnd = Method<NoMembers, NoMembers>(
        "file.end", "Confirms that this connection's file ends where its bytes do", access: .byTopic)
    package static let fileList = Method<FileListParameters, FilesReply>(
        "file.list", "Lists one page of what is in the receive directory", access: .byTopic,
        errors: .naming + [.storageFailed])
    package static let fileOpen = Method<FileOpenParameters, NoMembers>(
        "file.open",
        "Hands over a received file or folder, as a descriptor on the socket that the client passes",
        access: .byTopic, errors: .naming + [.storageFailed, .notFound])
    package static let fileRemove = Method<FileRemoveParameters, NoMembers>(
        "file.remove", "Deletes a received file or folder", access: .byTopic,
        errors: .naming + .storing + [.notFound])
    package static let transferList = Method<NoMembers, TransfersReply>(
        "transfer.list", "Lists the last transfers to have ended, and those queued or under way",
        access: .byTopic)
    package static let transferCancel = Method<Identified, Identified>(
        "transfer.cancel", "Stops a transfer, from either side", access: .byTopic,
        errors: .storing + [.notFound, .tooLate])
}
