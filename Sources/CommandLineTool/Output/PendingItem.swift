import ControlProtocol
import Model
import PeerClient

/// Something that waits for an answer, as `pending.list`, the `invitation` events and the answers show it.
struct PendingItem: Equatable {
    let id: String
    let kind: String
    let from: PeerID
    let name: String
    let context: [UInt8]

    init(_ fields: JSONObject) throws(CallFailure) {
        id = try fields.member("id")
        kind = try fields.memberIfPresent("kind") ?? "invitation"
        from = try fields.member("from")
        name = try fields.member("name")
        do { context = try fields.bytes("context") ?? [] } catch { throw .unreadable(error.message) }
    }

    var sender: String { from.label(name: name) }

    /// `the invitation from bob (k5qm2xwa)`.
    var title: String { "the \(kind.printable) from \(sender)" }
}
