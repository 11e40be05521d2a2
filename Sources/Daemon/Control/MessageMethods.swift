import ControlProtocol
import Model
import Store

/// The methods that send and read messages.
final class MessageMethods: MethodGroup {
    /// Fits one line even if every byte of it is escaped as six.
    private static let pageBytes = 3 << 20
    private static let maxRecipients = 4096
    private static let maxSubscriptionsPerConnection = 16

    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.messageSend, send)
        router.on(.messageList, list)
        router.on(.eventSubscribe, subscribe)
        services.inbox.onStored = { [node] in
            for subscription in node.events.subscriptions { subscription.offer($0) }
        }
    }

    private func send(_ call: Call) throws {
        let params = call.params
        let recipients: [String] = try params.required("to")
        guard (1...Self.maxRecipients).contains(recipients.count) else {
            throw PeerError.invalid(
                "\"to\" has \(recipients.count) recipients; give 1 to \(Self.maxRecipients)")
        }
        _ = try params.optional("delivery", as: Delivery.self)
        try services.sending.send(
            params.requiredBytes("body"), topic: params.optional("topic") ?? .none, to: recipients,
            timeout: call.timeout(default: Limits.sendTimeout)
        ) { id, outcomes in
            let result: JSONObject = ["id": id.description, "results": outcomes]
            let errors = outcomes.compactMap(\.error)
            guard let first = errors.first else { return call.reply(result) }
            let others = errors.count > 1 ? " (and \(errors.count - 1) more of \(outcomes.count) failed)" : ""
            call.fail(PeerError(first.name, first.message + others), details: result)
        }
    }

    private func list(_ call: Call) throws {
        var filter = try MessageFilter(call.params, topicsKey: "topic")
        filter.senders = try call.params.optional("from").map { [try lookup.sender($0)] }
        let (after, limit) = (
            try call.params.optional("after") ?? 0, try call.params.optional("limit") ?? Int.max
        )
        let connection = call.connection
        connection?.isHeld = true
        services.storage.read({ [filter] store throws(StoreError) in
            try store.inbox.page(after: after, filter: filter, limit: limit, maxBytes: Self.pageBytes)
        }) { result in
            call.finish(
                with: result.map {
                    ["messages": $0.messages.map(ReceivedMessage.init), "more": $0.hasMore, "next": $0.next]
                })
            connection?.isHeld = false
        }
    }

    private func subscribe(_ call: Call) throws {
        guard let connection = call.connection else { return }
        guard connection.subscriptions.count < Self.maxSubscriptionsPerConnection else {
            throw PeerError(
                .busy, "a connection may have \(Self.maxSubscriptionsPerConnection) subscriptions at most")
        }
        let subscription = try Subscription(
            call, lookup: lookup, storage: services.storage, inbox: services.inbox)
        connection.subscriptions.append(subscription)
        node.events.add(subscription)
        connection.whenClosed { [node] in node.events.remove(subscription) }
        call.reply()
        for (type, peer) in roster.snapshot() where subscription.wants(type, about: peer.subject) {
            connection.write(DaemonLine.event(type.event(["peer": peer.summary])).json.line)
        }
        for entry in services.invitations.waiting
        where subscription.wants(.invitation, about: .init(id: entry.greeted.peer, isTrusted: false)) {
            connection.write(DaemonLine.event(EventType.invitation.event(entry.fields)).json.line)
        }
    }
}
