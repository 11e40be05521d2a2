import Model

/// What became of a message for one recipient.
package struct SendOutcome: Hashable, Sendable, JSONRecord {
    package enum Status: String, Sendable, JSONChoice {
        case delivered, sent, queued
        case notSent = "not_sent"
        /// It left, but no receipt came.
        case unknown
    }

    /// Nil if the recipient's name fitted no peer.
    package let peer: PeerID?
    package let name: String
    package let status: Status
    package let error: PeerError?

    package init(peer: PeerID?, name: String, status: Status, error: PeerError? = nil) {
        (self.peer, self.name, self.status, self.error) = (peer, name, status, error)
    }

    package init(fields: JSONObject) throws(PeerError) {
        peer = try fields.optional("peer")
        name = try fields.required("name")
        status = try fields.required("status")
        error = try fields.optional("error")
    }

    package var fields: JSONObject {
        var fields: JSONObject = ["peer": peer, "name": name, "status": status]
        if let error { fields.append("error", error.json) }
        return fields
    }
}
