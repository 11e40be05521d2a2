internal import Model

/// What a successful send means.
public struct PeerDelivery: Hashable, Sendable {
    /// It is on disk in the peer's inbox, once and in order.
    public static let stored = PeerDelivery(kind: .stored)
    /// It is on disk in our outbox, and is stored by the peer when that is next there.
    public static let queued = PeerDelivery(kind: .stored, isQueued: true)
    /// A subscriber on the peer was handed it, once and in order.
    public static let live = PeerDelivery(kind: .live)
    /// It was sent, and may be lost or overtaken. It never delays others.
    public static let unreliable = PeerDelivery(kind: .unreliable)

    /// Queued, and dropped if it has not been delivered in this time.
    public static func queued(ttl: Duration) -> PeerDelivery {
        PeerDelivery(kind: .stored, isQueued: true, ttl: ttl)
    }

    /// The same delivery, but a message that has not arrived in this time is dropped. It is not for files,
    /// unless they are queued.
    public func expiring(after ttl: Duration) -> PeerDelivery {
        PeerDelivery(kind: kind, isQueued: isQueued, ttl: ttl)
    }

    let kind: Delivery
    var isQueued = false
    var ttl: Duration?
}
