import Model

/// A peer, as `peer.list` and the `peer.*` events show it.
package struct PeerSummary: Hashable, Sendable {
    package var id: PeerID
    /// Empty until the peer has given one.
    package var name = ""
    package var state = SessionState.disconnected
    package var nearby = false
    package var trusted = false
    package var blocked = false
    package var info = DiscoveryInfo()
    package var groups: [String] = []
    /// With ports. The one in use comes first.
    package var addresses: [String] = []
    /// While connected: `direct`, `bluetooth` or `relay`.
    package var path: String?
    /// The relays in use, nearest first.
    package var via: [PeerID] = []
    package var rtt: Duration?
    package var lastSeen: Timestamp?
    package var turnedAway: TurnedAway?

    package init(id: PeerID) { self.id = id }
}

extension PeerSummary: JSONRecord {
    package init(fields: JSONObject) throws(PeerError) {
        id = try fields.required("id")
        name = try fields.required("name")
        state = try fields.required("state")
        nearby = try fields.required("nearby")
        trusted = try fields.required("trusted")
        blocked = try fields.optional("blocked") ?? false
        info = try fields.required("info")
        groups = try fields.required("groups")
        addresses = try fields.required("addresses")
        path = try fields.optional("path")
        via = try fields.optional("via") ?? []
        rtt = try fields.optional("rtt")
        lastSeen = try fields.optional("last_seen")
        turnedAway = try fields.optional("turned_away")
    }

    package var fields: JSONObject {
        var fields: JSONObject = [
            "id": id, "name": name, "state": state, "nearby": nearby, "trusted": trusted, "info": info,
            "groups": groups, "addresses": addresses, "path": path, "rtt": rtt, "last_seen": lastSeen,
            "blocked": blocked, "via": via,
        ]
        if let turnedAway { fields.append("turned_away", turnedAway.json) }
        return fields
    }
}
