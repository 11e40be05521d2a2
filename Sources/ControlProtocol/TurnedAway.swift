import Model

/// The last link of a peer that this daemon refused for lack of trust.
package struct TurnedAway: Hashable, Sendable {
    package let id: PeerID
    /// The one that it gave on that link.
    package let name: DisplayName
    package let address: String
    /// What it was told, such as `not_trusted`.
    package let reason: String
    package let time: Timestamp
    /// The command that lets it in.
    package let fix: String

    package init(id: PeerID, name: DisplayName, address: String, reason: String, time: Timestamp, fix: String)
    {
        self.id = id
        self.name = name
        self.address = address
        self.reason = reason
        self.time = time
        self.fix = fix
    }
}

extension TurnedAway: JSONRecord {
    package init(fields: JSONObject) throws(PeerError) {
        try self.init(
            id: fields.required("id"), name: fields.required("name"), address: fields.required("address"),
            reason: fields.required("reason"), time: fields.required("time"), fix: fields.required("fix"))
    }

    package var fields: JSONObject {
        ["id": id, "name": name, "address": address, "reason": reason, "time": time, "fix": fix]
    }
}
