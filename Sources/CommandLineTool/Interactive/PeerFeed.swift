import ControlClient
import ControlProtocol
import Model

/// Follows the peers that `peerctl list` would show, on a client that has subscribed to `types`.
struct PeerFeed {
    static let types: [EventType] = [.peerFound, .peerChanged, .peerLost, .peerState, .gap]

    private(set) var peers: [PeerID: PeerSummary] = [:]
    private let client: Client
    private var listing: Int?

    init(_ client: Client) throws(CallFailure) {
        self.client = client
        try replace(with: client.call(Methods.peerList).value)
    }

    /// Whether `peers` may have changed.
    mutating func follow(_ activity: Client.Activity) throws(CallFailure) -> Bool {
        switch activity {
        case .reply(let id, let outcome) where id == listing:
            listing = nil
            try replace(with: outcome.get().decoded())
        case .event(let event) where event.type == .gap:
            listing = listing ?? client.submit(Call(Methods.peerList))
            return false
        case .event(let event):
            guard case .peer(let peer) = try event.content else { return false }
            let isListed = event.type == .peerFound || (event.type != .peerLost && peers[peer.id] != nil)
            peers[peer.id] = isListed ? peer : nil
        default: return false
        }
        return true
    }

    private mutating func replace(with list: PeersReply) {
        peers = list.peers.reduce(into: [:]) { $0[$1.id] = $1 }
    }
}

extension Sequence<PeerSummary> {
    var sortedByName: [PeerSummary] {
        map { (name: $0.name.lowercased(), peer: $0) }
            .sorted { ($0.name, $0.peer.id) < ($1.name, $1.peer.id) }.map(\.peer)
    }
}
