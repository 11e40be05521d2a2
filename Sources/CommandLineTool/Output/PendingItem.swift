import ControlClient
import ControlProtocol
import Model

/// Something that waits for an answer, as `pending.list`, the `invitation` events and the answers show it.
struct PendingItem: Equatable {
    let id: String
    let kind: String
    let from: PeerID
    let name: String
    let context: [UInt8]
    /// Nil unless it is the offer of a file.
    let file: FileItem?

    init(_ fields: JSONObject) throws(CallFailure) {
        id = try fields.member("id")
        kind = try fields.memberIfPresent("kind") ?? "invitation"
        from = try fields.member("from")
        name = try fields.member("name")
        context = try fields.bytesIfPresent("context") ?? []
        file = kind == "file" ? try FileItem(fields, nameKey: "file_name") : nil
    }

    init(offer: Transfer) {
        (id, kind, from, name, context, file) = (offer.id, "file", offer.peer, offer.peerName, [], offer.item)
    }

    var sender: String { from.label(name: name) }

    /// `the invitation from bob (k5qm2xwa)`.
    var title: String { "\(file?.title ?? "the \(kind.printable)") from \(sender)" }
}
