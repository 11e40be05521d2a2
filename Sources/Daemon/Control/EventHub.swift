import ControlProtocol
import Model

/// Hands what happens to whoever has subscribed. Stored messages come from the inbox instead.
final class EventHub {
    /// The peer that an event concerns, for subscribers' filters.
    struct Subject {
        let id: PeerID
        let isTrusted: Bool
    }

    private(set) var subscriptions: [Subscription] = []
    /// A subscriber's connection has room, or a subscriber has gone.
    var onRoom: (() -> Void)?

    func add(_ subscription: Subscription) { subscriptions.append(subscription) }
    func remove(_ subscription: Subscription) {
        subscriptions.removeAll { $0 === subscription }
        onRoom?()
    }

    func publish(_ type: EventType, about subject: Subject? = nil, _ fields: @autoclosure () -> JSONObject) {
        let audience = subscriptions.filter { $0.wants(type, about: subject) }
        guard !audience.isEmpty else { return }
        let line = DaemonLine.event(type.event(fields())).json.line
        for subscription in audience { subscription.offer(line) }
    }
}
