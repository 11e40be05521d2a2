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
    /// The name that a file got, if the recipient's disk refused its own.
    package var savedAs: [UInt8]?

    package init(peer: PeerID?, name: String, status: Status, error: PeerError? = nil) {
        (self.peer, self.name, self.status, self.error) = (peer, name, status, error)
    }

    package init(fields: JSONObject) throws(PeerError) {
        peer = try fields.optional("peer")
        name = try fields.required("name")
        status = try fields.required("status")
        error = try fields.optional("error")
        savedAs = try fields.bytes("saved_as")
    }

    package var fields: JSONObject {
        var fields: JSONObject = ["peer": peer, "name": name, "status": status]
        if let error { fields.append("error", error.json) }
        if let savedAs { fields.appendBytes(savedAs, as: "saved_as") }
        return fields
    }
}
