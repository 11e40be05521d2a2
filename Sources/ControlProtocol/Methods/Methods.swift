import Model

/// Every method of the control protocol. The types of their parameters and replies are in `Records`.
package enum Methods {
    // MARK: This daemon

    package static let rpcDiscover = Method<NoMembers, OpenRPCDocument>(
        "rpc.discover", "Describes every method and event, as an OpenRPC document")
    package static let daemonStatus = Method<NoMembers, DaemonStatus>(
        "daemon.status", "Describes this daemon")
    package static let daemonID = Method<NoMembers, IdentityReply>("daemon.id", "Gives this daemon's peer ID")
    package static let daemonDoctor = Method<NoMembers, DoctorReply>(
        "daemon.doctor", "Looks for what keeps peers apart")
    package static let daemonMetrics = Method<NoMembers, MetricsReply>(
        "daemon.metrics", "Gives counters and gauges as Prometheus text")
    package static let daemonTicket = Method<NoMembers, TicketReply>(
        "daemon.ticket", "Gives a ticket that leads to this daemon", errors: [.peerUnreachable])
    package static let daemonAdvertise = Method<SwitchParameters, SwitchesReply>(
        "daemon.advertise", "Starts or stops advertising")
    package static let daemonBrowse = Method<SwitchParameters, SwitchesReply>(
        "daemon.browse", "Starts or stops browsing")
    package static let daemonInfo = Method<InfoParameters, InfoReply>(
        "daemon.info", "Reads or replaces the discovery info", errors: .storing)
    package static let daemonRename = Method<RenameParameters, RenameReply>(
        "daemon.rename", "Changes the display name", errors: .storing, isPrivileged: true)
    package static let daemonResetIdentity = Method<NoMembers, ResetIdentityReply>(
        "daemon.reset_identity", "Replaces the key, and so the ID",
        errors: [.declined, .busy, .storageFailed], isPrivileged: true)
    package static let groupJoin = Method<GroupParameters, GroupsReply>(
        "group.join", "Joins a group", errors: .storing)
    package static let groupLeave = Method<GroupParameters, GroupsReply>(
        "group.leave", "Leaves a group", errors: .storing)

    // MARK: Finding and meeting peers

    package static let discoveryScan = Method<ScanParameters, ScanReply>(
        "discovery.scan", "Lists whatever advertises a service type", errors: [.busy])
    package static let peerConnect = Method<ConnectParameters, PeerReply>(
        "peer.connect", "Meets a peer without discovery, and remembers where it is",
        errors: .reaching + [.busy])
    package static let peerList = Method<PeerListParameters, PeersReply>(
        "peer.list", "Lists the peers that are nearby or connected")
    package static let peerWait = Method<WaitParameters, PeersReply>(
        "peer.wait", "Waits until a peer, or a number of them, is connected",
        errors: [.timeout, .peerAmbiguous, .peerKeyChanged, .declined])
    package static let peerPing = Method<PingParameters, PingReply>(
        "peer.ping", "Measures the round trip to a peer", errors: .reaching)
    package static let peerInvite = Method<InviteParameters, PeerReply>(
        "peer.invite", "Asks a peer for a session; closing the connection withdraws the invitation",
        errors: .reaching)
    package static let peerDisconnect = Method<DisconnectParameters, PeersReply>(
        "peer.disconnect", "Ends a session, until a user on either side acts", errors: .naming)
    package static let pendingList = Method<NoMembers, PendingReply>(
        "pending.list", "Lists what waits for an answer")
    package static let pendingAccept = Method<Identified, Pending>(
        "pending.accept", "Accepts what waits, which grants no trust", errors: [.notFound])
    package static let pendingDecline = Method<Identified, Pending>(
        "pending.decline", "Declines what waits", errors: [.notFound])

    // MARK: Trust

    package static let pairStart = Method<PairStartParameters, PairStartReply>(
        "pair.start", "Starts pairing, and gives the code once the peer has started too",
        errors: .reaching + [.busy], isPrivileged: true)
    package static let pairConfirm = Method<PairConfirmParameters, PeerReply>(
        "pair.confirm", "Says whether the codes match, and answers once both users have",
        errors: .storing + [.notFound, .declined, .timeout], isPrivileged: true)
    package static let peerTrust = Method<TrustParameters, PeerReply>(
        "peer.trust", "Trusts a peer", errors: .storing, isPrivileged: true)
    package static let peerUntrust = Method<PeerParameters, PeerReply>(
        "peer.untrust", "Makes a peer a guest again", errors: .naming + .storing + [.declined],
        isPrivileged: true)
    package static let peerBlock = Method<PeerParameters, PeerReply>(
        "peer.block", "Turns a peer away from now on", errors: .naming + .storing, isPrivileged: true)
    package static let peerUnblock = Method<PeerParameters, PeerReply>(
        "peer.unblock", "Lifts a block", errors: .naming + .storing, isPrivileged: true)
    package static let peerForget = Method<PeerParameters, ForgetReply>(
        "peer.forget", "Drops a peer's trust, block, pinned names and addresses, and what is queued for it",
        errors: .naming + .storing, isPrivileged: true)

    // MARK: Messages

    package static let messageSend = Method<SendParameters, SendReply>(
        "message.send", "Sends a message, and answers once each recipient has it or has failed",
        errors: .conversing + .storing + [.peerFull, .noListener, .busy, .stopping])
    package static let messageList = Method<MessageListParameters, Page<ReceivedMessage>>(
        "message.list", "Reads one page of the inbox, oldest first", errors: .naming + [.storageFailed])
    package static let eventSubscribe = Method<SubscribeParameters, NoMembers>(
        "event.subscribe", "Sends this connection the present peers as events, and then changes",
        errors: .naming + .storing + [.busy])
    package static let outboxList = Method<OutboxListParameters, Page<QueuedMessage>>(
        "outbox.list", "Reads one page of the queued messages, oldest first", errors: [.storageFailed])
    package static let outboxCancel = Method<Identified, OutboxCancelReply>(
        "outbox.cancel", "Drops a queued message", errors: .storing + [.notFound])
    package static let cursorAck = Method<AcknowledgeParameters, NoMembers>(
        "cursor.ack", "Moves a cursor past the messages that have been dealt with",
        errors: .storing + [.notFound])
    package static let cursorList = Method<NoMembers, CursorsReply>(
        "cursor.list", "Lists the cursors, and how far behind each is", errors: [.storageFailed])
    package static let cursorDelete = Method<CursorParameters, NoMembers>(
        "cursor.delete", "Deletes a cursor", errors: .storing + [.notFound])

    // MARK: Values

    package static let valueSet = Method<ValueSetParameters, ValueSetReply>(
        "value.set", "Sets our value of a key, and answers once a lasting one is on disk", errors: .storing)
    package static let valueUnset = Method<ValueUnsetParameters, NoMembers>(
        "value.unset", "Drops our value of a key", errors: .storing)
    package static let valueList = Method<ValueListParameters, ValuesReply>(
        "value.list", "Reads one page of every writer's values", errors: .naming + [.storageFailed])

    // MARK: Requests and streams

    package static let requestSend = Method<RequestParameters, AnswersReply>(
        "request.send", "Asks peers, and gives their answers; closing the connection withdraws the request",
        errors: .conversing + [.noListener, .busy])
    package static let requestListen = Method<RequestListenParameters, ListenReply>(
        "request.listen", "Sends this connection the requests on a topic", errors: .naming + [.busy])
    package static let requestReply = Method<ReplyParameters, NoMembers>(
        "request.reply", "Answers a request", errors: [.notFound])
    package static let streamOpen = Method<StreamOpenParameters, StreamReply>(
        "stream.open", "Opens a byte stream, and answers once a listener has accepted it",
        errors: .conversing + [.noListener, .busy])
    package static let streamListen = Method<StreamListenParameters, ListenReply>(
        "stream.listen", "Tells this connection of the streams that peers open under a name",
        errors: .naming + [.busy])
    package static let streamAccept = Method<StreamAcceptParameters, StreamReply>(
        "stream.accept", "Accepts a stream", errors: .streaming)
    package static let streamDecline = Method<Identified, NoMembers>("stream.decline", "Declines a stream")
    package static let streamEnd = Method<StreamEndParameters, NoMembers>(
        "stream.end", "Confirms that the end of what the client writes is meant", errors: .streaming)
    package static let streamAbort = Method<Identified, NoMembers>("stream.abort", "Breaks a stream")
    package static let streamWait = Method<Identified, StreamTotals>(
        "stream.wait", "Answers once a stream has ended cleanly and the other side has everything",
        errors: .streaming)

    // MARK: Files

    package static let fileSend = Method<FileSendParameters, FileSendReply>(
        "file.send", "Sends a file or a folder, and answers once each recipient has it or has failed",
        errors: .conversing + .storing + [
            .peerFull, .cancelled, .sourceChanged, .interrupted, .invalidArchive, .checksumMismatch, .busy,
            .stopping,
        ])
    package static let fileEnd = Method<NoMembers, NoMembers>(
        "file.end", "Confirms that this connection's file ends where its bytes do")
    package static let fileList = Method<FileListParameters, FilesReply>(
        "file.list", "Lists one page of what is in the receive directory", errors: .naming + [.storageFailed])
    package static let fileRemove = Method<FileRemoveParameters, NoMembers>(
        "file.remove", "Deletes a received file or folder", errors: .naming + .storing + [.notFound])
    package static let transferList = Method<NoMembers, TransfersReply>(
        "transfer.list", "Lists the last transfers to have ended, and those queued or under way")
    package static let transferCancel = Method<Identified, Identified>(
        "transfer.cancel", "Stops a transfer, from either side", errors: .storing + [.notFound, .tooLate])
}
