import ControlProtocol
import Mesh
import Messaging
import Model
import Store

/// The methods that list and cancel queued messages.
final class OutboxMethods: MethodGroup {
    private static let pageMessages = 500

    let context: MethodContext
    private let outbox: OutboxService

    init(_ outbox: OutboxService, _ context: MethodContext) {
        self.outbox = outbox
        self.context = context
    }

    func register(with router: Router) {
        router.on(Methods.outboxList, list)
        router.on(Methods.outboxCancel, cancel)
    }

    func describe(in status: inout DaemonStatus) {
        status.outbox.bytes = outbox.bytes
        status.outbox.limit = runtime.settings.outboxBytes
    }

    func measure(in metrics: inout Metrics) {
        metrics.add("outbox_bytes", "What the outbox holds", outbox.bytes)
    }

    func forget(_ peer: PeerID, completion: @escaping (Forgetting) -> Void) {
        outbox.drop(for: peer) { completion($0.map { count in { $0.droppedMessages = count } }) }
    }

    private func list(_ parameters: OutboxListParameters, _ call: Call<Page<QueuedMessage>>) {
        let limit = min(parameters.limit ?? .max, Self.pageMessages)
        call.holdConnection()
        outbox.list(after: parameters.after, limit: limit + 1) { [self] result in
            guard let found = call.value(of: result) else { return }
            let page = found.prefix(limit)
            call.reply {
                $0.messages = page.filter { call.user.may(.send, on: $0.topic) }.map(describe)
                $0.hasMore = found.count > limit || page.last?.endsShortList == true
                $0.next = page.last?.number ?? parameters.after
            }
        }
    }

    private func describe(_ item: Outbox.Listing) -> QueuedMessage {
        QueuedMessage {
            $0.id = item.id.description
            $0.to = item.recipients.map { id in
                QueuedMessage.Recipient {
                    $0.peer = id
                    $0.name = roster.name(of: id)?.text ?? ""
                    $0.error = outbox.problem(for: id)?.explained
                }
            }
            $0.topic = item.topic
            $0.key = item.key
            $0.size = item.bodyBytes
            $0.time = item.time
            $0.ttl = item.expiry.map(outbox.timeLeft)
        }
    }

    private func cancel(_ parameters: Identified, _ call: Call<OutboxCancelReply>) throws {
        let missing = PeerError(
            .notFound, "no queued message has the ID \(parameters.id.quoted); see `peerctl outbox`")
        guard let id = MessageID(parameters.id) else { throw missing }
        outbox.cancel(id, in: call.user.grants[.send]) { result in
            guard let cancellation = call.value(of: result) else { return }
            guard cancellation != .notQueued else { return call.fail(missing) }
            call.reply {
                $0.id = parameters.id
                $0.mayHaveArrived = cancellation == .mayHaveArrived
            }
        }
    }
}
