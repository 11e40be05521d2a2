import ControlProtocol
import Model
import Store

/// `event.subscribe`, which first tells the subscriber how things stand.
struct EventMethods: MethodGroup {
    private static let maxSubscriptionsPerConnection = 16

    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) { router.on(.eventSubscribe, subscribe) }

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
            try store.cursors.open(name, filter: filter, after: after)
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
        for entry in services.invitations.waiting where subscription.wants(.invitation, about: entry.subject)
        {
            connection.write(.invitation, entry.fields)
        }
        for offer in services.transfers.offers
        where subscription.wants(.transferOffered, about: offer.peer.subject) {
            connection.write(.transferOffered, offer.fields)
        }
    }
}
