import ControlClient
import ControlProtocol
import Model

/// Follows the peers that `peerctl list` would show, on a client that has subscribed to `types`.
struct PeerFeed {
    static let types = ["peer.*", "gap"]

    private(set) var peers: [PeerID: PeerSummary] = [:]
    private let client: Client
    private var listing: Int?

    init(_ client: Client, patience: Duration) throws(CallFailure) {
        self.client = client
        try replace(with: client.call("peer.list", patience: patience))
    }

    /// Whether `peers` may have changed.
    mutating func follow(_ activity: Client.Activity) throws(CallFailure) -> Bool {
        switch activity {
        case .reply(let id, let outcome) where id == listing:
            listing = nil
            try replace(with: outcome.get())
        case .event(let event) where event["type"] == .string("gap"):
            listing = listing ?? client.submit("peer.list", [:])
            return false
        case .event(let event):
            let type: String = try event.member("type")
            guard type.hasPrefix("peer.") else { return false }
            let peer: PeerSummary = try event.member("peer")
            let isListed = type == "peer.found" || (type != "peer.lost" && peers[peer.id] != nil)
            peers[peer.id] = isListed ? peer : nil
        default: return false
        }
        return true
    }

    private mutating func replace(with list: JSONObject) throws(CallFailure) {
        peers = try list.member("peers", as: [PeerSummary].self).reduce(into: [:]) { $0[$1.id] = $1 }
    }
}

extension Sequence<PeerSummary> {
    var sortedByName: [PeerSummary] {
        map { (name: $0.name.lowercased(), peer: $0) }
            .sorted { ($0.name, $0.peer.id) < ($1.name, $1.peer.id) }.map(\.peer)
    }
}
