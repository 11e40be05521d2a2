import Model

/// The summary of every parameter that names a peer.
let peerQuerySummary = "A display name, a peer ID or a prefix of one"

/// A peer, as `peer.list` and the `peer.*` events show it.
package struct PeerSummary: Record, Hashable {
    package static var schemaName: String? { "Peer" }
    package var id = PeerID.placeholder
    /// Empty until the peer has given one.
    package var name = ""
    package var state = SessionState.disconnected
    package var nearby = false
    package var trusted = false
    package var blocked = false
    package var info = DiscoveryInfo()
    package var groups: [String] = []
    /// Those that our fleet has given it. Nil from a daemon that has no fleets.
    package var roles: [String]?
    package var isMember = false
    package var isRemoved = false
    /// With ports. The one in use comes first.
    package var addresses: [String] = []
    /// While connected: `direct`, `bluetooth` or `relay`.
    package var path: String?
    /// The relays in use, nearest first.
    package var via: [PeerID] = []
    package var rtt: Duration?
    package var lastSeen: Timestamp?
    package var turnedAway: TurnedAway?
    /// The release of peerd that a trusted peer ran on its last link.
    package var version: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("name", &name)
        members.required("state", &state)
        members.required("nearby", &nearby)
        members.required("trusted", &trusted)
        members.required("info", &info)
        members.required("groups", &groups)
        members.required("addresses", &addresses)
        members.nullable("path", &path)
        members.nullable("rtt", &rtt)
        members.nullable("last_seen", &lastSeen)
        members.required("blocked", &blocked)
        members.required("via", &via)
        members.optional("turned_away", &turnedAway)
        members.optional("roles", &roles)
        members.flag("member", &isMember)
        members.flag("removed", &isRemoved)
        members.optional("version", &version)
    }
}

/// The last link of a peer that this daemon refused for lack of trust.
package struct TurnedAway: Record, Hashable {
    package static var schemaName: String? { "TurnedAway" }
    package var id = PeerID.placeholder
    /// The name that it gave on that link.
    package var name = ""
    package var address = ""
    /// What it was told, such as `not_trusted`.
    package var reason = ""
    package var time = Timestamp(unixMilliseconds: 0)
    /// The command that lets it in.
    package var fix = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("name", &name)
        members.required("address", &address)
        members.required("reason", &reason)
        members.required("time", &time)
        members.required("fix", &fix)
    }
}

package struct PeerReply: ItemHolder {
    package typealias Item = PeerSummary
    package var peer = PeerSummary()
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("peer", &peer) }
}

package struct PeersReply: ItemHolder {
    package typealias Item = PeerSummary
    package var peers: [PeerSummary] = []
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("peers", &peers) }
}

package struct PeerParameters: Record {
    package var peer = ""
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("peer", &peer, peerQuerySummary) }
}

package struct PeerListParameters: Record {
    package var includesAway = false
    package var match = DiscoveryInfo()
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.flag("all", &includesAway, "Also known peers that are away")
        members.optional("match", &match, default: DiscoveryInfo(), "Only peers whose info has these pairs")
    }
}

package struct WaitParameters: Record {
    package var peer: String?
    package var count: Int?
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("peer", &peer, peerQuerySummary)
        members.optional("count", &count, "How many peers, in place of a particular one")
        members.optional("timeout", &timeout, "How long to wait, in seconds")
    }
}

package struct PingParameters: Record {
    package var peer = ""
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, peerQuerySummary)
        members.optional("timeout", &timeout, "How long to wait, in seconds")
    }
}

package struct PingReply: Record {
    package var peer = PeerID.placeholder
    package var name = ""
    package var rtt = Duration.zero
    package var loss: Double?
    package var path: String?
    package var via: [PeerID] = []
    package var address: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer)
        members.required("name", &name)
        members.required("rtt", &rtt)
        members.optional(
            "loss", &loss, "The share of our recent packets on a direct link that were lost, 0 to 1")
        members.nullable("path", &path)
        members.required("via", &via)
        members.nullable("address", &address)
    }
}

package struct ConnectParameters: Record {
    package var address = ""
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("address", &address, "A host, a host:port or a ticket")
        members.optional("timeout", &timeout, "How long to wait, in seconds")
    }
}

package struct DisconnectParameters: Record {
    package var peer: String?
    package var isAll = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("peer", &peer, peerQuerySummary)
        members.flag("all", &isAll, "Every session, in place of one peer's")
    }
}

package struct ScanParameters: Record {
    package var service: String?
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("service", &service, "The type; by default our own")
        members.timeout(&timeout)
    }
}

package struct ScanReply: Record {
    package enum Kind: String, JSONChoice, Described { case peerd, multipeer, other }

    /// A TXT record, whose keys and values are whatever its advertiser chose.
    package struct Text: JSONRecord, Described {
        package static var shape: Shape { DiscoveryInfo.shape }
        package let fields: JSONObject
        package init(fields: JSONObject) { self.fields = fields }
    }

    package struct Instance: Record {
        package var instance = ""
        package var type = ""
        package var host = ""
        package var port = 0
        package var addresses: [String] = []
        package var name = ""
        package var kind = Kind.other
        package var txt = Text(fields: [:])
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("instance", &instance)
            members.required("type", &type)
            members.required("host", &host)
            members.required("port", &port)
            members.required("addresses", &addresses)
            members.required("name", &name)
            members.required("kind", &kind)
            members.required("txt", &txt)
        }
    }

    package var instances: [Instance] = []
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("instances", &instances) }
}
