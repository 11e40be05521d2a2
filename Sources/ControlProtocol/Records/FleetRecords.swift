import Model

/// The fleet that this machine is in.
package struct FleetSummary: Record {
    package static var schemaName: String? { "Fleet" }
    package var id = PeerID.placeholder
    /// Empty until its record has come.
    package var name = ""
    /// False after a change of identity, until it has joined again.
    package var isMember = false
    /// This machine's own.
    package var roles: [String] = []
    package var hasSigningKey = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("name", &name)
        members.required("member", &isMember)
        members.required("roles", &roles)
        members.required("signing_key", &hasSigningKey)
    }
}

package struct FleetReply: Record {
    package var fleet = FleetSummary()
    /// This machine's name in it.
    package var name = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("fleet", &fleet)
        members.required("name", &name)
    }
}

/// A member, or a key that has been removed.
package struct MemberSummary: Record {
    package static var schemaName: String? { "Member" }
    package var id = PeerID.placeholder
    package var name = ""
    package var roles: [String] = []
    package var state = SessionState.disconnected
    package var lastSeen: Timestamp?
    package var isRemoved = false
    /// The ID of the token that it joined with.
    package var token: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("name", &name)
        members.required("roles", &roles)
        members.required("state", &state)
        members.nullable("last_seen", &lastSeen)
        members.required("removed", &isRemoved)
        members.optional("token", &token)
    }
}

package struct MemberReply: Record {
    package var member = MemberSummary()
    package var fleet = FleetSummary()
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("member", &member)
        members.required("fleet", &fleet)
    }
}

package struct MembersReply: Record {
    package var members: [MemberSummary] = []
    package var fleet = FleetSummary()
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("members", &self.members)
        members.required("fleet", &fleet)
    }
}

package struct FleetCreateParameters: Record {
    package var name = DisplayName(unchecked: "")
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The fleet's name")
    }
}

package struct TokenParameters: Record {
    package var roles: [Label] = []
    package var uses = 1
    package var ttl: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("roles", &roles, default: [], "The roles that it gives")
        members.optional("uses", &uses, default: 1, "How many machines may join with it; 1 by default")
        members.optional("ttl", &ttl, "How long it lasts, in seconds; a day by default")
    }
}

package struct TokenReply: Record {
    package var token = ""
    package var id = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("token", &token)
        members.required("id", &id)
    }
}

package struct TokenSummary: Record {
    package enum State: String, JSONChoice, Described {
        case open, expired, withdrawn
        case usedUp = "used_up"
        /// Only the administrator who made it can tell whether it has expired.
        case undated
    }

    package var id = ""
    package var roles: [String] = []
    package var uses = 0
    package var used = 0
    /// Set while it is open.
    package var ttl: Duration?
    package var state = State.open
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("roles", &roles)
        members.required("uses", &uses)
        members.required("used", &used)
        members.nullable("ttl", &ttl)
        members.required("state", &state)
    }
}

package struct TokensReply: Record {
    package var tokens: [TokenSummary] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("tokens", &tokens)
    }
}

package struct FleetJoinParameters: Record {
    package var token = ""
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required(
            "token", &token, "From fleet.token; or the fleet's ID, if this key has been added to it")
        members.timeout(&timeout)
    }
}

package struct FleetLeaveParameters: Record {
    package var discardsKey = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.flag("discard_key", &discardsKey, "Delete this machine's copy of the signing key")
    }
}

package struct FleetAddParameters: Record {
    package var peer = PeerID.placeholder
    package var roles: [Label] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, "Its full ID")
        members.optional("roles", &roles, default: [], "The roles that it gives")
    }
}

package struct FleetRoleParameters: Record {
    package var peer = ""
    package var roles: [Label] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, peerQuerySummary)
        members.required("roles", &roles, "All that it is to have")
    }
}

package struct FleetRenameParameters: Record {
    package var peer = ""
    package var name = DisplayName(unchecked: "")
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("peer", &peer, peerQuerySummary)
        members.required("name", &name, "Its new name")
    }
}

package struct RulesParameters: Record {
    package var rules: [UInt8]?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.bytes("rules", &rules, "Allow= lines to replace them with")
    }
}

package struct RulesReply: Record {
    /// As they were given, with their comments.
    package var rules = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("rules", &rules)
    }
}

package struct SigningKey: Record {
    package var key = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("key", &key, "In PEM, as fleet.export gives it")
    }
}

package struct RuleCheckParameters: Record {
    package var who = ""
    package var action = ""
    package var topic = Topic.none
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("who", &who, "A peer, or what a rule starts with, such as role:kiosk or user:till")
        members.required("action", &action, "send, file, request, stream, set or read")
        members.required("topic", &topic, "A topic, a key or a stream's name")
    }
}

package struct RuleCheckReply: Record {
    package var isAllowed = false
    /// Nil if no rule allows it, or none is needed.
    package var rule: String?
    /// In words.
    package var reason = ""
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("allowed", &isAllowed)
        members.nullable("rule", &rule)
        members.required("reason", &reason)
    }
}
