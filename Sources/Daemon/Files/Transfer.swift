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
    /// The name that it got, if the recipient's disk refused its own.
    var savedAs: FileName?
    /// All of it has gone where we cannot call it back, and the outcome is not known.
    var mayHaveArrived = false
    /// Whether it is about to arrive, whatever `stop` would do.
    var isPastStopping = { false }
    /// Gets this transfer's events without a subscription.
    weak var observer: ControlConnection?
    /// Ends the work behind it, which then calls `Transfers.end`.
    var stop: ((PeerError.Name) -> Void)?
    /// Only while it waits for our user.
    var accept: (() -> Void)?
    private(set) var state: State
    var error: PeerError?
    /// Its place among the transfers, which `Transfers.add` gives it.
    var number = 0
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
        if let savedAs { fields.appendBytes(savedAs.bytes, as: "saved_as") }
        if state == .failed, mayHaveArrived { fields.append("may_have_arrived", true.json) }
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

extension PeerError {
    static let transferCancelled = PeerError(.cancelled, "the transfer was cancelled")
}
