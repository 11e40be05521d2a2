import ControlProtocol
import Model
import Store

/// The methods that list and cancel queued messages.
struct OutboxMethods: MethodGroup {
    private static let pageMessages = 500

    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.outboxList, list)
        router.on(.outboxCancel, cancel)
    }

    private func list(_ call: Call) throws {
        let after = try call.params.optional("after") ?? 0
        let limit = min(try call.params.optional("limit") ?? .max, Self.pageMessages)
        call.holdConnection()
        services.storage.read { store throws(StoreError) in
            try store.outbox.list(after: after, limit: limit + 1)
        } completion: { result in
            guard let found = call.value(of: result) else { return }
            let page = found.prefix(limit)
            call.reply([
                "messages": page.map(describe), "more": found.count > limit,
                "next": page.last?.number ?? after,
            ])
        }
    }

    private func describe(_ item: Outbox.Listing) -> JSONObject {
        let recipients = item.recipients.map { id in
            ([
                "peer": id, "name": roster.peers[id]?.name?.text ?? "",
                "error": services.outbox.problem(for: id),
            ] as JSONObject).withoutNulls
        }
        return [
            "id": item.id.description, "to": recipients, "topic": item.topic, "key": item.key,
            "size": item.bodyBytes,
            "time": item.time, "ttl": item.expiry.map { max(.zero, $0 - services.outbox.clock.reading) },
        ]
    }

    private func cancel(_ call: Call) throws {
        let text: String = try call.params.required("id")
        let missing = PeerError(
            .notFound, "no queued message has the ID \(text.quoted); see `peerctl outbox`")
        guard let id = MessageID(text) else { throw missing }
        services.outbox.cancel(id) { result in
            guard let cancellation = call.value(of: result) else { return }
            switch cancellation {
            case .notQueued: call.fail(missing)
            case .neverSent: call.reply(["id": text])
            case .mayHaveArrived: call.reply(["id": text, "may_have_arrived": true])
            }
        }
    }
}
