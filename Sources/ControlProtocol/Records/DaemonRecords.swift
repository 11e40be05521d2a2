import Model

package struct OpenRPCDocument: JSONRecord, Described {
    package static var shape: Shape {
        .plain(["type": "object", "required": ["openrpc", "info", "methods"]])
    }
    package let fields: JSONObject
    package init(fields: JSONObject) { self.fields = fields }
}

package struct DaemonStatus: Record {
    package struct Peers: Record {
        package var nearby = 0
        package var connected = 0
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("nearby", &nearby)
            members.required("connected", &connected)
        }
    }

    package struct Outbox: Record {
        package var bytes = 0
        package var limit = 0
        package var files = 0
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("bytes", &bytes)
            members.required("limit", &limit)
            members.required("files", &files)
        }
    }

    package struct Inbox: Record {
        package var bytes = 0
        package var limit = 0
        package var lastSeq = 0
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("bytes", &bytes)
            members.required("limit", &limit)
            members.required("last_seq", &lastSeq)
        }
    }

    package struct Memory: Record {
        package var bytes = 0
        package var limit = 0
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("bytes", &bytes)
            members.required("limit", &limit)
        }
    }

    package var id = PeerID.placeholder
    package var name = ""
    package var service = ""
    package var port = 0
    package var version = ""
    package var switches = SwitchesReply()
    package var interfaces: [String] = []
    package var warnings: [Warning] = []
    package var peers = Peers()
    package var groups: [String] = []
    package var meshKeys = 0
    package var outbox = Outbox()
    package var inbox = Inbox()
    /// Nil from a daemon that has no `MemoryLimit=`.
    package var memory: Memory?
    package var turnedAway: [TurnedAway] = []
    package var fleet: FleetSummary?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("name", &name)
        members.required("service", &service)
        members.required("port", &port)
        members.required("version", &version)
        switches.map(&members)
        members.required("interfaces", &interfaces)
        members.required("warnings", &warnings)
        members.required("peers", &peers)
        members.required("groups", &groups)
        members.required("mesh_keys", &meshKeys)
        members.required("outbox", &outbox)
        members.required("inbox", &inbox)
        members.optional("memory", &memory)
        members.optional("fleet", &fleet)
        members.optional("turned_away", &turnedAway, default: [])
    }
}

/// Something that is wrong, as `daemon.doctor`, `daemon.status` and the `warning` event show it.
package struct Warning: Record {
    package static var schemaName: String? { "Finding" }
    package var name = ""
    package var message = ""
    package var cause = ""
    package var fix = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name)
        members.required("message", &message)
        members.required("cause", &cause)
        members.required("fix", &fix)
    }
}

package struct DoctorReply: Record {
    package var findings: [Warning] = []
    package var turnedAway: [TurnedAway] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("findings", &findings)
        members.optional("turned_away", &turnedAway, default: [])
    }
}

package struct IdentityReply: Record {
    package var id = PeerID.placeholder
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("id", &id) }
}

package struct MetricsReply: Record {
    package var text = ""
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("text", &text) }
}

package struct TicketReply: Record {
    package var ticket = ""
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("ticket", &ticket) }
}

package struct SwitchParameters: Record {
    package var isOn = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("on", &isOn, "True to start, false to stop")
    }
}

package struct SwitchesReply: Record {
    package var isAdvertising = false
    package var isBrowsing = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("advertising", &isAdvertising)
        members.required("browsing", &isBrowsing)
    }
}

package struct InfoParameters: Record {
    package var info: DiscoveryInfo?
    package init() {}
    package mutating func map(_ members: inout Members) { members.optional("info", &info, "The new pairs") }
}

package struct InfoReply: Record {
    package var info = DiscoveryInfo()
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("info", &info) }
}

package struct RenameParameters: Record {
    package var name = DisplayName(salvaging: "")
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("name", &name, "The new name") }
}

package struct RenameReply: Record {
    package var id = PeerID.placeholder
    package var name = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("name", &name)
    }
}

package struct ResetIdentityReply: Record {
    package var id = PeerID.placeholder
    package var oldID = PeerID.placeholder
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("old_id", &oldID)
    }
}

package struct GroupParameters: Record {
    package var group = Label.placeholder
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("group", &group, "The group's name")
    }
}

package struct GroupsReply: Record {
    package var groups: [String] = []
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("groups", &groups) }
}
