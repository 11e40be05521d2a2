import ControlProtocol
import Mesh
import Messaging
import Model
import Store

/// `event.subscribe`, which first tells the subscriber how things stand.
final class EventMethods: MethodGroup {
    private static let maxSubscriptionsPerConnection = 16

    let context: MethodContext
    private let messages: MessageService

    init(_ messages: MessageService, _ context: MethodContext) {
        self.messages = messages
        self.context = context
    }

    func register(with router: Router) { router.on(Methods.eventSubscribe, subscribe) }

    private func subscribe(_ parameters: SubscribeParameters, _ call: Call<NoMembers>) throws {
        guard context.events.count(on: call.connection) < Self.maxSubscriptionsPerConnection else {
            throw PeerError(
                .busy, "a connection may have \(Self.maxSubscriptionsPerConnection) subscriptions at most")
        }
        guard let connection = call.connection else { return }
        let subscription = try Subscription(
            parameters, on: connection, lookup: lookup, inbox: messages.inbox,
            largeEvents: context.events.largeEvents)
        let after = parameters.after.map { min($0, messages.inbox.state.lastSeq) }
        guard let name = parameters.cursor else { return start(subscription, after: after, for: call) }
        // What a cursor waits for is stored, so the sender must be known now.
        if let sender = parameters.from { _ = try lookup.id(of: sender) }
        call.holdConnection()
        messages.cursors.open(
            name, filter: subscription.filter, after: after, by: call.user.id, mayUse: call.user.mayUse
        ) { [self] result in
            switch call.value(of: result) {
            case .opened(let cursor): start(subscription, after: cursor.position, for: call)
            case .tooMany:
                call.fail(PeerError(.busy, "there are \(Cursors.maxCount) cursors already; delete one"))
            case .taken:
                call.fail(
                    PeerError(
                        .notAllowed, "another user has a cursor \(name.text.quoted); choose another name"))
            case nil: break
            }
        }
    }

    private func start(_ subscription: Subscription, after: Int?, for call: Call<NoMembers>) {
        guard let connection = call.connection else { return }
        guard subscription.isStillAllowed() else { return connection.close() }
        connection.close(unless: subscription.isStillAllowed)
        subscription.position = after ?? messages.inbox.state.lastSeq
        context.events.add(subscription, on: connection)
        call.reply()
        for event in allGroups.flatMap(\.snapshot) where subscription.wants(event) {
            connection.write(DaemonLine.event(event.fields()).json.line)
        }
    }
}
