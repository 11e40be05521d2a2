import ControlProtocol
import Model
import Session

/// One file going to or coming from one peer, as users see it.
final class Transfer {
    enum State: String { case queued, connecting, offered, running, finished, failed }

    private static let progressInterval = Duration.milliseconds(250)

    let id: String
    let peer: Peer
    let offer: FileOffer
    let isSending: Bool
    /// On the sender's side, what the other user gives to `peerctl accept`.
    var offerID: String?
    var path: [UInt8]?
    /// Gets this transfer's events without a subscription.
    weak var observer: ControlConnection?
    /// Ends the work behind it, which then calls `Transfers.end`.
    var stop: ((PeerError.Name) -> Void)?
    /// Only while it waits for our user.
    var accept: (() -> Void)?
    fileprivate(set) var state: State
    fileprivate(set) var error: PeerError?
    /// Its place among the transfers.
    fileprivate var number = 0
    private var done: Int64 = 0
    private var lastReport = Instant.zero

    init(id: String, peer: Peer, offer: FileOffer, isSending: Bool, state: State = .connecting) {
        (self.id, self.peer, self.offer, self.isSending, self.state) = (id, peer, offer, isSending, state)
    }

    var fields: JSONObject {
        var fields: JSONObject = [
            "id": id, "direction": isSending ? "send" : "receive", "peer": peer.id,
            "peer_name": peer.name?.text ?? "",
            "trusted": peer.isTrusted, "folder": offer.isFolder, "size": offer.size.map(JSON.integer),
            "done": JSON.integer(done),
            "topic": offer.topic, "state": state.rawValue,
        ]
        fields.appendBytes(offer.name.bytes, as: "name")
        if let path { fields.appendBytes(path, as: "file") }
        return fields.appending((["offer": offerID, "error": error] as JSONObject).withoutNulls)
    }

    /// As `pending.list` shows it.
    var pendingFields: JSONObject {
        var fields: JSONObject = [
            "id": id, "kind": "file", "from": peer.id, "name": peer.name?.text ?? "",
            "size": offer.size.map(JSON.integer), "folder": offer.isFolder,
        ]
        fields.appendBytes(offer.name.bytes, as: "file_name")
        return fields
    }

    func enter(_ state: State) {
        guard state != self.state else { return }
        self.state = state
        switch state {
        case .offered: publish(.transferOffered)
        case .running: publish(.transferStarted)
        case .finished, .failed: publish(.transferFinished)
        case .queued, .connecting: break
        }
    }

    func progress(to bytes: Int64) {
        done = bytes
        guard state == .running, case let now = peer.node.now, now - lastReport >= Self.progressInterval
        else { return }
        lastReport = now
        publish(.transferProgress)
    }

    private func publish(_ type: EventType) {
        peer.node.events.publish(type, about: peer.subject, fields)
        if observer?.isBacklogged == false { observer?.write(type, fields) }
    }
}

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
