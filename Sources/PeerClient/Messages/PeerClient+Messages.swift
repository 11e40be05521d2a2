internal import ControlClient
internal import ControlProtocol
internal import FoundationEssentials
internal import Model

extension PeerClient {
    /// Sends a message, connecting if need be, and returns once `delivery` holds for every recipient.
    ///
    /// If it fails for any, the error's ``PeerError/outcomes`` tell what became of each. Sends that follow
    /// one another keep their order; those from several tasks are pipelined, which is far faster.
    /// Cancelling stops the waiting, but a message that the daemon has been given goes on until its timeout.
    ///
    /// - Parameters:
    ///   - body: Up to 16 MiB, or 64 KiB to a peer whose guest we are.
    ///   - topic: For readers to filter on, such as `sensors/door`.
    ///   - key: A recipient stores only our first message with this key, so a retry is safe.
    ///   - timeout: 30 s by default.
    @discardableResult
    public func send(
        _ body: some PeerBody, to destination: some PeerDestination, topic: String = "",
        delivery: PeerDelivery = .stored,
        key: String? = nil, timeout: Duration? = nil
    ) async throws(PeerError) -> PeerReceipt {
        let recipients = destination.recipients
        var parameters = SendParameters()
        parameters.recipients = try recipients.parameters
        return try await send(
            body, parameters, topic, delivery, key, timeout, nameBytes: recipients.nameBytes)
    }

    /// Sends a message to whoever listens to its topic, on trusted peers or on this machine.
    ///
    /// If nobody does, nothing is sent and the receipt has no outcomes. A queued message also goes to the
    /// cursors of peers that are off. All else is as for ``send(_:to:topic:delivery:key:timeout:)``.
    ///
    /// - Parameter allowingGuests: Also to guests that listen.
    @discardableResult
    public func publish(
        _ body: some PeerBody, topic: String, delivery: PeerDelivery = .live, allowingGuests: Bool = false,
        key: String? = nil, timeout: Duration? = nil
    ) async throws(PeerError) -> PeerReceipt {
        var parameters = SendParameters()
        parameters.isPublished = true
        parameters.allowsGuests = allowingGuests
        return try await send(body, parameters, topic, delivery, key, timeout, nameBytes: 0)
    }

    /// Publishes a value as JSON, for ``PeerMessage/decode(_:)``.
    @discardableResult
    public func publish(
        json value: some Encodable, topic: String, delivery: PeerDelivery = .live,
        allowingGuests: Bool = false,
        key: String? = nil, timeout: Duration? = nil
    ) async throws(PeerError) -> PeerReceipt {
        try await publish(
            Data(encoding: value), topic: topic, delivery: delivery, allowingGuests: allowingGuests, key: key,
            timeout: timeout)
    }

    private func send(
        _ body: some PeerBody, _ addressed: SendParameters, _ topic: String, _ delivery: PeerDelivery,
        _ key: String?, _ timeout: Duration?, nameBytes: Int
    ) async throws(PeerError) -> PeerReceipt {
        var parameters = addressed
        parameters.body = try body.peerBody.parameter()
        parameters.topic = Topic(unchecked: topic)
        parameters.delivery = delivery.kind
        parameters.isQueued = delivery.isQueued
        parameters.ttl = delivery.ttl?.parameter
        parameters.key = key
        parameters.timeout = timeout?.timeoutParameter
        let bytes = parameters.body.count + nameBytes
        let result = try await shared.call(Call(Methods.messageSend, parameters), bytes: bytes)
        return PeerReceipt(try translating { try result.decoded() })
    }

    /// Sends a value as JSON, for ``PeerMessage/decode(_:)``. All else is as for any other body.
    @discardableResult
    public func send(
        json value: some Encodable, to destination: some PeerDestination, topic: String = "",
        delivery: PeerDelivery = .stored, key: String? = nil, timeout: Duration? = nil
    ) async throws(PeerError) -> PeerReceipt {
        try await send(
            Data(encoding: value), to: destination, topic: topic, delivery: delivery, key: key,
            timeout: timeout)
    }

    /// The stored messages after the one with the given `seq`, oldest first. Reading removes nothing.
    ///
    /// - Parameter topics: Filters, such as `sensors/*`, of which one must match. Empty is any topic.
    public func inbox(after seq: Int = 0, limit: Int = 1000, topics: [String] = [], from peer: String? = nil)
        async throws(PeerError) -> [PeerMessage]
    {
        let connection = AsyncConnection(to: address)
        var messages: [PeerMessage] = []
        var paging = Paging(after: seq, limit: limit)
        while paging.hasMore {
            let call = Call(Methods.messageList) {
                $0.after = paging.after
                $0.limit = paging.limit
                $0.topics = topics
                $0.from = peer
            }
            let page = Received<Page<ReceivedMessage>>(try await connection.call(call))
            messages += try translating { try paging.take(page).map { PeerMessage(try $0.value) } }
        }
        return messages
    }

    /// Moves a cursor past a message and all before it, and returns once that is on disk.
    /// It does nothing for a live or unreliable message.
    public func acknowledge(_ message: PeerMessage, cursor: String) async throws(PeerError) {
        guard let seq = message.seq else { return }
        try await shared.call(
            Call(Methods.cursorAck) {
                $0.name = Label(unchecked: cursor)
                $0.seq = seq
            })
    }

    /// Deletes a cursor that is no longer used. Until then the inbox keeps whatever it has yet to read.
    public func deleteCursor(_ name: String) async throws(PeerError) {
        try await perform(Methods.cursorDelete) { $0.name = Label(unchecked: name) }
    }
}
