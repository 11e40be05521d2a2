internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// Another machine, as this one saw it at one moment.
public struct Peer: Identifiable, Hashable, Sendable {
    /// The state of the session with a peer.
    #if hasAttribute(nonexhaustive)
        @nonexhaustive
    #endif
    public enum State: String, Sendable {
        case disconnected
        /// Also while a session that has lost its link waits for another.
        case connecting
        case connected
    }

    /// 52 characters, made from its key. Unlike the name, nobody else can claim it.
    public let id: String
    /// Empty until it has given one.
    public let name: String
    /// Of our session with it.
    public let state: State
    /// Whether discovery hears it.
    public let isNearby: Bool
    /// Whether this machine trusts it. Otherwise it is a guest.
    public let isTrusted: Bool
    /// Whether this machine turns it away.
    public let isBlocked: Bool
    /// The pairs that it advertises.
    public let info: [String: String]
    /// The groups that it says it is in.
    public let groups: [String]
    /// The roles that this machine's fleet has given it.
    public let roles: [String]
    /// Such as `192.0.2.2:21421`. The one in use comes first.
    public let addresses: [String]
    /// While it is connected: `direct`, `bluetooth` or `relay`.
    public let path: String?
    /// The IDs of the relays in use, nearest first.
    public let relays: [String]
    /// The last round trip, while it is connected.
    public let roundTrip: Duration?
    /// When it was last nearby or connected, if ever.
    public let lastSeen: Date?
    /// Set while only a lack of trust keeps it out.
    public let turnedAway: PeerTurnedAway?
    /// The release of peerd that it last ran, such as `0.2.0`. Nil for a guest, and until it has connected.
    public let version: String?

    init(_ peer: PeerSummary) {
        (id, name) = (peer.id.description, peer.name)
        state =
            switch peer.state {
            case .disconnected: .disconnected
            case .connecting: .connecting
            case .connected: .connected
            }
        (isNearby, isTrusted, isBlocked) = (peer.nearby, peer.trusted, peer.blocked)
        info = Dictionary(peer.info.pairs.map { ($0.key, $0.value) }) { $1 }
        (groups, addresses, path, relays) = (
            peer.groups, peer.addresses, peer.path, peer.via.map(\.description)
        )
        (roundTrip, lastSeen) = (peer.rtt, peer.lastSeen.map(Date.init))
        roles = peer.roles ?? []
        version = peer.version
        turnedAway = peer.turnedAway.map(PeerTurnedAway.init)
    }
}
