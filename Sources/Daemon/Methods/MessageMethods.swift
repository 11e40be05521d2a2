import ControlProtocol
import Model
import Store

/// The methods that send and read messages.
struct MessageMethods: MethodGroup {
    /// Fits one line even if every byte of it is escaped as six.
    private static let pageBytes = 3 << 20
    private static let maxSubscriptionsPerConnection = 16

    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.messageSend, send)
        router.on(.messageList, list)
        router.on(.eventSubscribe, subscribe)
    }

    private func send(_ call: Call) throws {
        let params = call.params
        let order = try SendService.Order(
            recipients: Recipients(params), body: call.messageBody(),
            topic: params.optional("topic") ?? .none,
            key: params.optional("key"), delivery: params.optional("delivery") ?? .stored,
            isQueued: params.optional("queue") ?? false, ttl: params.optional("ttl"),
            timeout: call.timeout(default: Limits.sendTimeout))
        guard order.delivery == .stored || (!order.isQueued && order.key == nil) else {
            throw PeerError.invalid("only a stored message can have \"queue\" or \"key\"")
        }
        guard order.isQueued || order.ttl == nil else {
            throw PeerError.invalid("\"ttl\" is for a message with \"queue\"")
        }
        guard order.ttl != .zero else {
            throw PeerError.invalid("a \"ttl\" of 0 would expire at once; leave it out for no limit")
        }
        if let key = order.key, !(1...Limits.keyBytes).contains(key.utf8.count) {
            throw PeerError.invalid("\"key\" has \(key.utf8.count) bytes; use 1 to \(Limits.keyBytes)")
        }
        try services.sending.send(order) { id, result in
            guard let outcomes = call.value(of: result) else { return }
            call.finish(Call.answer(to: id, outcomes))
        }
        call.connection?.shortcut = SendShortcut(after: call, order: order, sending: services.sending)
    }

    private func list(_ call: Call) throws {
        var filter = try MessageFilter(call.params, topicsKey: "topic")
        filter.senders = try call.params.optional("from").map { [try lookup.sender($0)] }
        let (after, limit) = (
            try call.params.optional("after") ?? 0, try call.params.optional("limit") ?? Int.max
        )
        call.holdConnection()
        services.storage.read { [filter] store throws(StoreError) in
            try store.inbox.page(after: after, filter: filter, limit: limit, maxBytes: Self.pageBytes)
        } completion: { result in
            call.finish(
                with: result.map {
                    ["messages": $0.messages.map(ReceivedMessage.init), "more": $0.hasMore, "next": $0.next]
                })
        }
    }

    private func subscribe(_ call: Call) throws {
        guard call.connection?.subscriptions.count ?? 0 < Self.maxSubscriptionsPerConnection else {
            throw PeerError(
                .busy, "a connection may have \(Self.maxSubscriptionsPerConnection) subscriptions at most")
        }
        let subscription = try Subscription(
            call, lookup: lookup, storage: services.storage, inbox: services.inbox)
        let after = try call.params.optional("after").map { min($0, services.inbox.state.lastSeq) }
        guard let name: Label = try call.params.optional("cursor") else {
            return start(subscription, after: after, for: call)
        }
        // What a cursor waits for is stored, so the sender must be known now.
        if let sender: String = try call.params.optional("from") { _ = try lookup.sender(sender) }
        call.holdConnection()
        services.storage.write { [filter = subscription.filter] store throws(StoreError) in
            try store.cursors.open(name.text, filter: filter, after: after)
        } completion: { result in
            guard let opened = call.value(of: result) else { return }
            guard opened != nil else {
                return call.fail(
                    PeerError(.busy, "there are \(Cursors.maxCount) cursors already; delete one"))
            }
            // Its position or its filter may have changed. If not, the next refusal raises this again.
            node.health.clear(.inboxFull, about: name.text)
            start(subscription, after: opened, for: call)
        }
    }

    private func start(_ subscription: Subscription, after: Int?, for call: Call) {
        guard let connection = call.connection else { return }
        subscription.position = after ?? services.inbox.state.lastSeq
        connection.subscriptions.append(subscription)
        connection.isListening = true
        node.events.add(subscription)
        connection.whenClosed { [node] in node.events.remove(subscription) }
        call.reply()
        for (type, peer) in roster.snapshot() where subscription.wants(type, about: peer.subject) {
            connection.write(type, ["peer": peer.summary])
        }
        for entry in services.invitations.waiting
        where subscription.wants(.invitation, about: .init(id: entry.greeted.peer, isTrusted: false)) {
            connection.write(.invitation, entry.fields)
        }
        for offer in services.transfers.offers
        where subscription.wants(.transferOffered, about: offer.peer.subject) {
            connection.write(.transferOffered, offer.fields)
        }
    }
}

extension Call {
    static func answer(to message: MessageID, _ outcomes: [SendOutcome]) -> Result<JSONObject, CallFailure> {
        answer(
            ["id": message.description, "results": outcomes], errors: outcomes.compactMap(\.error),
            total: outcomes.count)
    }

    func messageBody() throws(PeerError) -> [UInt8] {
        let body = try params.requiredBytes("body")
        guard body.count <= Limits.messageBytes else {
            throw PeerError(
                .tooLarge,
                "the message has \(body.count) bytes; the limit is \(ByteCount.spoken(Limits.messageBytes))")
        }
        return body
    }
}
