import Mesh
import Model
import Runtime
import Session

/// The transfers that are queued or under way. Each list is oldest first.
package final class TransferList {
    package var onEvent: ((Transfer.Event, Transfer) -> Void)?

    let loop: any EventLoop
    /// One file sent to several peers is several transfers with one ID.
    private var byID: [String: [Int: Transfer]] = [:]
    private var incoming: [PeerID: [Transfer]] = [:]
    private var lastNumber = 0

    init(loop: any EventLoop) { self.loop = loop }

    package var active: [Transfer] { Self.sorted(byID.values.flatMap(\.values)) }
    /// The files that wait for our user.
    package var offers: [Transfer] { Self.sorted(incoming.values.joined().filter { $0.onAccept != nil }) }

    package func active(withID id: String) -> [Transfer] { Self.sorted(Array(byID[id, default: [:]].values)) }

    func active(from peer: Peer) -> [Transfer] { incoming[peer.id, default: []].filter { $0.peer === peer } }

    func add(sending offer: FileOffer, to peer: Peer, state: TransferState = .connecting) -> Transfer {
        add(id: offer.id.description, peer: peer, offer: offer, isSending: true, state: state)
    }

    func add(receiving offer: FileOffer, from peer: Peer) -> Transfer {
        let transfer = add(
            id: loop.randomPendingID(), peer: peer, offer: offer, isSending: false, state: .connecting)
        incoming[peer.id, default: []].append(transfer)
        return transfer
    }

    /// Returns false if it is not here.
    func remove(_ transfer: Transfer) -> Bool {
        guard byID[transfer.id]?.removeValue(forKey: transfer.number) != nil else { return false }
        if byID[transfer.id]?.isEmpty == true { byID[transfer.id] = nil }
        incoming[transfer.peer.id]?.removeAll { $0 === transfer }
        if incoming[transfer.peer.id]?.isEmpty == true { incoming[transfer.peer.id] = nil }
        return true
    }

    private func add(id: String, peer: Peer, offer: FileOffer, isSending: Bool, state: TransferState)
        -> Transfer
    {
        lastNumber += 1
        let transfer = Transfer(
            id: id, peer: peer, offer: offer, isSending: isSending, state: state, number: lastNumber, in: self
        )
        byID[id, default: [:]][lastNumber] = transfer
        return transfer
    }

    private static func sorted(_ transfers: [Transfer]) -> [Transfer] {
        transfers.sorted { $0.number < $1.number }
    }
}
