import Model

extension Shape {
    static let transfer = named(
        "Transfer",
        [
            "id": text, "direction": choice("send", "receive"), "peer": peerID, "peer_name": text,
            "trusted": flag,
            "folder": flag, "size": count.orNull, "done": count, "topic": text,
            "state": choice("queued", "connecting", "offered", "running", "finished", "failed"),
            "offer?": text,
            "error?": problem, "may_have_arrived?": flag,
        ] + bytes("name") + bytes("file") + bytes("saved_as"))
    static let receivedFile: Shape =
        ["from": peerID, "peer_name": text, "folder": flag, "seq?": count, "id?": text, "topic": text]
        + bytes("name") + bytes("sent_name") + bytes("file")
    static let fileOffer: Shape =
        [
            "id": text, "kind": choice("file"), "from": peerID, "name": text, "size": count.orNull,
            "folder": flag,
        ] + bytes("file_name")
}

/// The methods for files and streams.
extension Method {
    private static let descriptor = Field(
        "descriptor?", .flag,
        "A descriptor comes with this request; otherwise the connection turns into raw bytes")
    private static let fileName = [
        Field("name?", .text, "The file's name, as text"),
        Field("name_base64?", .base64, "The same, as base64"),
    ]
    private static let streamName = Field("name", .text, "The stream's name")
    private static let streamID = Field("id", .text, "The stream's ID")
    private static let confirm = Field("confirm?", .flag, "Ends count only with stream.end and stream.wait")
    private static let stream: Shape = ["id": .text, "peer": .peerID, "name": .text.orNull]
    /// A call that names a stream which has broken fails with what broke it.
    private static let streamErrors: [PeerError.Name] = [
        .notFound, .streamBroken, .peerUnreachable, .declined, .notTrusted, .protocolError,
    ]

    package static let fileSend = Method(
        "file.send", "Sends a file or a folder, and answers once each recipient has it or has failed",
        Field.recipients + fileName + [
            descriptor, Field("size?", .count, "How many bytes will come"),
            Field("folder?", .flag, "The bytes are a tar archive of a folder's contents"),
            Field("mtime?", .plain(["type": "number"]), "When it was changed, in whole Unix seconds"),
            Field("mtime_ns?", .count, "The nanoseconds beyond those"),
            Field("executable?", .flag, "Set its execute bits"),
            Field("sparse?", .flag, "It has holes, so blocks of zeros are not written"),
            Field("version?", .text, "Anything that changes when the content does"),
            Field("retry_of?", .text, "The ID of a failed send of the same bytes, which may have arrived"),
            Field("topic?", .text, "Of its message in the inbox"),
            Field("queue?", .flag, "Keep a copy until each recipient has it"),
            Field("ttl?", .seconds, "How long it may be queued, in seconds"),
            Field("confirm?", .flag, "With no size, the end of the bytes counts only after file.end"),
            Field("progress?", .flag, "Send this connection the transfer's events"), .timeout,
        ], result: ["id": .text, "results?": .list(outcome + .bytes("saved_as")), "left_out?": leftOut],
        errors: .conversing + .storing + [
            .peerFull, .cancelled, .sourceChanged, .interrupted, .invalidArchive, .checksumMismatch, .busy,
            .stopping,
        ])
    package static let fileEnd = Method(
        "file.end", "Confirms that this connection's file ends where its bytes do", result: [:])
    package static let fileList = Method(
        "file.list", "Lists one page of what is in the receive directory",
        [.from, Field("topic?", .texts, "Only these topics"), Field("after?", .text, "The last page's next")]
            + fileName,
        result: ["files": .list(.receivedFile), "more": .flag, "next?": .text],
        errors: .naming + [.storageFailed])
    package static let fileRemove = Method(
        "file.remove", "Deletes a received file or folder",
        [Field("from", .text, "Its sender")] + fileName
            + [Field("seq?", .count, "From file.list, so that a later file of that name is left alone")],
        result: [:], errors: .naming + .storing + [.notFound])
    package static let transferList = Method(
        "transfer.list", "Lists the last transfers to have ended, and those queued or under way",
        result: ["transfers": .list(.transfer)])
    package static let transferCancel = Method(
        "transfer.cancel", "Stops a transfer, from either side", [Field("id", .text, "The transfer's ID")],
        result: ["id": .text],
        errors: .storing + [.notFound, .tooLate])

    package static let streamOpen = Method(
        "stream.open", "Opens a byte stream, and answers once a listener has accepted it",
        [.peer, streamName, descriptor, confirm, .timeout],
        result: stream, errors: .conversing + [.noListener, .busy])
    package static let streamListen = Method(
        "stream.listen", "Tells this connection of the streams that peers open under a name",
        [
            streamName, Field("guests?", .flag, "Guests' streams too"),
            Field("from?", .texts, "Only the streams of these peers"),
        ], result: ["from?": .list(.peerID)], errors: .naming + [.busy])
    package static let streamAccept = Method(
        "stream.accept", "Accepts a stream", [streamID, descriptor, confirm], result: stream,
        errors: streamErrors)
    package static let streamDecline = Method("stream.decline", "Declines a stream", [streamID], result: [:])
    package static let streamEnd = Method(
        "stream.end", "Confirms that the end of what the client writes is meant",
        [streamID, Field("failed?", .flag, "Deliver what was written, and then break the stream")],
        result: [:], errors: streamErrors)
    package static let streamAbort = Method("stream.abort", "Breaks a stream", [streamID], result: [:])
    package static let streamWait = Method(
        "stream.wait", "Answers once a stream has ended cleanly and the other side has everything",
        [streamID],
        result: ["sent": .count, "received": .count],
        errors: streamErrors)
}
