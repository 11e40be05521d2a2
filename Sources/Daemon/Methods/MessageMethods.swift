import ControlProtocol
import Model
import Store

/// The methods that send messages and list the inbox.
struct MessageMethods: MethodGroup {
    /// Fits one line even if every byte of it is escaped as six.
    private static let pageBytes = 3 << 20

    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.messageSend, send)
        router.on(.messageList, list)
    }

    private func send(_ call: Call) throws {
        let params = call.params
        let order = try SendService.Order(
            recipients: Recipients(params), body: call.messageBody(),
            topic: params.optional("topic") ?? .none,
            key: params.optional("key"), delivery: params.optional("delivery") ?? .stored,
            isQueued: params.optional("queue") ?? false, ttl: call.timeToLive(of: "message"),
            timeout: call.timeout(default: Limits.sendTimeout))
        guard order.delivery == .stored || (!order.isQueued && order.key == nil) else {
            throw PeerError.invalid("only a stored message can have \"queue\" or \"key\"")
        }
        if let key = order.key, !(1...Limits.keyBytes).contains(key.utf8.count) {
            throw PeerError.invalid("\"key\" has \(key.utf8.count) bytes; use 1 to \(Limits.keyBytes)")
        }
        let leftOut = services.addressing.leftOut(of: order.recipients, isQueued: order.isQueued)
        try services.sending.send(order) { id, result in
            guard let outcomes = call.value(of: result) else { return }
            call.finish(leftOut.added(to: Call.answer(to: id, outcomes)))
        }
        call.connection?.shortcut = SendShortcut(after: call, order: order, sending: services.sending)
    }

    private func list(_ call: Call) throws {
        var filter = try MessageFilter(call.params, topicsKey: "topic")
        filter.senders = try call.params.optional("from").map { [try lookup.sender($0)] }
        let (after, limit) = (
            try call.params.optional("after") ?? 0, try call.params.optional("limit") ?? Int.max
        )
        let last: Int? = try call.params.optional("last")
        call.holdConnection()
        guard let last else { return reply(to: call, after: after, filter: filter, limit: limit) }
        searchBack(for: call, from: .max, floor: after, filter: filter, wanted: last) { start in
            reply(to: call, after: start, filter: filter, limit: min(limit, last))
        }
    }

    private func searchBack(
        for call: Call, from end: Int, floor: Int, filter: MessageFilter, wanted: Int,
        completion: @escaping (_ after: Int) -> Void
    ) {
        services.storage.read { store throws(StoreError) in
            try store.inbox.searchBack(from: end, floor: floor, filter: filter, wanted: wanted)
        } completion: { result in
            guard let search = call.value(of: result), call.connection != nil else { return }
            guard search.wanted > 0 else { return completion(search.after) }
            searchBack(
                for: call, from: search.after, floor: floor, filter: filter, wanted: search.wanted,
                completion: completion)
        }
    }

    private func reply(to call: Call, after: Int, filter: MessageFilter, limit: Int) {
        services.storage.read { store throws(StoreError) in
            try store.inbox.page(after: after, filter: filter, limit: limit, maxBytes: Self.pageBytes)
        } completion: { result in
            call.finish(
                with: result.map {
                    ["messages": $0.messages.map(ReceivedMessage.init), "more": $0.hasMore, "next": $0.next]
                })
        }
    }
}

extension ReceivedMessage {
    fileprivate init(_ stored: StoredMessage) {
        self.init(
            seq: stored.seq, id: stored.message.id.description, from: stored.sender.id,
            name: stored.sender.name,
            trusted: stored.sender.isTrusted, topic: stored.message.topic.text, delivery: .stored,
            body: stored.message.body, time: stored.time, file: stored.message.file)
    }
}
