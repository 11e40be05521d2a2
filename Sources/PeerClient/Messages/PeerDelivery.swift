internal import ControlProtocol

/// What a successful send means.
public enum PeerDelivery: Hashable, Sendable {
    /// It is on disk in the peer's inbox, once and in order.
    case stored
    /// It is on disk in our outbox, and is stored by the peer when that is next there, unless `ttl` runs out.
    case queued(ttl: Duration? = nil)
    /// A subscriber on the peer was handed it, once and in order.
    case live
    /// It was sent, and may be lost or overtaken. It never delays others.
    case unreliable

    var params: JSONObject {
        switch self {
        case .stored: [:]
        case .queued(let ttl): ["queue": true, "ttl": ttl?.parameter]
        case .live: ["delivery": Delivery.live]
        case .unreliable: ["delivery": Delivery.unreliable]
        }
    }
}
