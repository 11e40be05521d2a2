import Model

/// What a client reads first of an event, whose type may be one that a later daemon has added.
package struct EventHeader: Record {
    package var type = ""
    /// Only a stored message has one.
    package var seq: Int?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("type", &type)
        members.optional("seq", &seq)
    }
}

/// The members that mean the same in every type of event, including those that a later daemon has added.
package struct EventSubject: Sendable {
    /// Nil if the event is about no peer, as a warning is.
    package let peer: PeerID?
    package let peerName: String
    package let isTrusted: Bool
    package let id: String?
    package let topic: String?
    package let delivery: String?
    package let time: Timestamp?
    /// The path of a file that has arrived.
    package let file: [UInt8]?

    package init(event: JSONObject) throws(PeerError) {
        let isTransfer = try EventHeader(fields: event).type.hasPrefix("transfer.")
        let summary = try? event.optional("peer", as: JSONObject.self)
        let holder = summary ?? event
        peer = try holder.optional(isTransfer ? "peer" : summary == nil ? "from" : "id")
        peerName = try peer == nil ? "" : holder.optional(isTransfer ? "peer_name" : "name") ?? ""
        isTrusted = try holder.optional("trusted") ?? false
        id = try? event.optional("id")
        topic = try? event.optional("topic") ?? event.optional("key")
        delivery = try? event.optional("delivery")
        time = try? event.optional("time")
        file = try event.bytes("file")
    }
}
