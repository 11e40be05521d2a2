import ControlProtocol
import Model

/// The transfers that are under way, and the last few that have ended.
final class Transfers {
    private static let remembered = 100

    /// One file sent to several peers is several transfers with one ID.
    private var byID: [String: [Int: Transfer]] = [:]
    private var incoming: [PeerID: [Transfer]] = [:]
    private var added = 0
    private var ended = Queue<JSONObject>()

    /// Oldest first, as are the others.
    var active: [Transfer] { Self.sorted(byID.values.flatMap(\.values)) }
    var all: [JSONObject] { ended + active.map(\.fields) }
    var offers: [Transfer] { Self.sorted(incoming.values.joined().filter { $0.accept != nil }) }

    func active(withID id: String) -> [Transfer] { Self.sorted(Array(byID[id, default: [:]].values)) }
    func active(from peer: Peer) -> [Transfer] { incoming[peer.id, default: []].filter { $0.peer === peer } }

    private static func sorted(_ transfers: [Transfer]) -> [Transfer] {
        transfers.sorted { $0.number < $1.number }
    }

    func add(_ transfer: Transfer) {
        added += 1
        transfer.number = added
        byID[transfer.id, default: [:]][added] = transfer
        if !transfer.isSending { incoming[transfer.peer.id, default: []].append(transfer) }
    }

    func end(_ transfer: Transfer, error: PeerError?) {
        guard byID[transfer.id]?.removeValue(forKey: transfer.number) != nil else { return }
        if byID[transfer.id]?.isEmpty == true { byID[transfer.id] = nil }
        incoming[transfer.peer.id]?.removeAll { $0 === transfer }
        if incoming[transfer.peer.id]?.isEmpty == true { incoming[transfer.peer.id] = nil }
        (transfer.stop, transfer.accept, transfer.error) = (nil, nil, error)
        transfer.enter(error == nil ? .finished : .failed)
        let deed = transfer.isSending ? "\(transfer.offer.name) to" : "\(transfer.offer.name) from"
        transfer.peer.log(
            .info,
            "the transfer of \(deed) \(transfer.peer.label) "
                + (error.map { "failed: \($0)" } ?? "is complete"))
        ended.append(transfer.fields)
        if ended.count > Self.remembered { _ = ended.popFirst() }
    }
}
