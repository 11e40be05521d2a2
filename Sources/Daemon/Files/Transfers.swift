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

    private(set) var active: [Transfer] = []
    private var ended = Queue<JSONObject>()

    var all: [JSONObject] { ended + active.map(\.fields) }
    var offers: [Transfer] { active.filter { $0.accept != nil } }

    func add(_ transfer: Transfer) { active.append(transfer) }

    func end(_ transfer: Transfer, error: PeerError?) {
        guard let index = active.firstIndex(where: { $0 === transfer }) else { return }
        active.remove(at: index)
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
