import ControlClient
import ControlProtocol
import Model

/// A file on its way to or from one peer, as `transfer.list` and the `transfer.*` events show it.
struct Transfer {
    let id: String
    let isIncoming: Bool
    let peer: PeerID
    let peerName: String
    let item: FileItem
    let done: Int
    let state: String
    /// What the receiver gives to `accept`.
    let offer: String?
    let file: [UInt8]?
    let error: PeerError?

    init(_ fields: JSONObject) throws(CallFailure) {
        id = try fields.member("id")
        isIncoming = try fields.member("direction") == "receive"
        peer = try fields.member("peer")
        peerName = try fields.member("peer_name")
        item = try FileItem(fields, nameKey: "name")
        done = try fields.member("done")
        state = try fields.member("state")
        offer = try fields.memberIfPresent("offer")
        file = try fields.bytesIfPresent("file")
        error = try fields.memberIfPresent("error")
    }

    var peerLabel: String { peer.label(name: peerName) }
    var title: String { item.title }

    /// `42%`, or what has moved if the size is not known.
    var share: String {
        guard let size = item.size else { return Double(done).asSize }
        guard size > 0 else { return state == "finished" ? "100%" : "0%" }
        return "\(Int(min(1, Double(done) / Double(size)) * 100))%"
    }

    /// For a line about the event of this type.
    func cells(for type: String) -> [Cell] {
        let subject = "\(title) \(isIncoming ? "from" : "to") \(peerLabel)"
        if let error { return [Cell(subject), Cell("failed:", .yellow), Cell(error.message)] }
        switch type {
        case "transfer.offered" where isIncoming:
            return [Cell("\(peerLabel) offers \(title):", .bold), Cell("run `peerctl accept \(id)`")]
        case "transfer.offered": return [Cell(subject), Cell("waits to be accepted")]
        case "transfer.started": return [Cell(subject), Cell("started")]
        case "transfer.finished": return [Cell(subject), Cell(state, .green)]
        default: return [Cell(subject), Cell(share)]
        }
    }
}
