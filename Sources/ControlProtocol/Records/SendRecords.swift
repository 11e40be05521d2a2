import Model

/// The parameters that say whom a message, a request or a file is for.
package struct RecipientParameters: Record, Hashable {
    package var to: [String]?
    package var isAll = false
    package var group: Label?
    package var role: Label?
    package var isTrustedOnly = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("to", &to, "The recipients")
        members.flag("all", &isAll, "Every connected peer, in place of to")
        members.optional("group", &group, "A group's members, in place of to")
        members.optional("role", &role, "The fleet's members that have this role, in place of to")
        members.flag("trusted", &isTrustedOnly, "Leave guests out")
    }
}

package struct SendParameters: Record {
    package var recipients = RecipientParameters()
    package var isPublished = false
    package var allowsGuests = false
    package var body: [UInt8] = []
    package var topic = Topic.none
    package var delivery = Delivery.stored
    package var isQueued = false
    package var ttl: Duration?
    package var key: String?
    package var timeout: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        recipients.map(&members)
        members.flag("subscribers", &isPublished, "Whoever listens to the topic, in place of to")
        members.flag("guests", &allowsGuests, "With subscribers, also those that are guests")
        members.bytes("body", &body, "The content")
        members.optional("topic", &topic, default: .none, "A label that readers can filter on")
        members.flag("queue", &isQueued, "Keep it in the outbox until each recipient has it")
        members.optional(
            "delivery", &delivery, default: isPublished && !isQueued ? .live : .stored,
            "What success means; stored by default, but live for subscribers without queue")
        members.optional("ttl", &ttl, "Seconds after which it is dropped, if it has not arrived")
        members.optional("key", &key, "The same on each retry, so that the message is stored once")
        members.timeout(&timeout)
    }
}

/// What became of a message or a file for one recipient.
package struct SendOutcome: Record, Hashable {
    /// Nil if the recipient's name fitted no peer.
    package var peer: PeerID?
    package var name = ""
    package var status = SendStatus.notSent
    package var error: PeerError?
    /// The name that a file got, if the recipient's disk refused its own.
    package var savedAs: [UInt8]?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.nullable("peer", &peer)
        members.required("name", &name)
        members.required("status", &status)
        members.optional("error", &error)
        members.bytes("saved_as", &savedAs)
    }
}

/// The reply to a call that has recipients. If any of them has failed, it comes with the call's error.
package struct RecipientsReply<Outcome: Record>: Record {
    package var id = ""
    package var results: [Outcome] = []
    /// The members that were no recipients, because they lack the current mesh key, or were away for an
    /// unreliable message to a role.
    package var leftOut: [SendOutcome] = []
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("results", &results)
        members.optional("left_out", &leftOut, default: [])
    }
}

package typealias SendReply = RecipientsReply<SendOutcome>

package struct OutboxListParameters: Record {
    package var after = 0
    package var limit: Int?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("after", &after, default: 0, "The last page's next")
        members.optional("limit", &limit, "At most this many")
    }
}

package struct QueuedMessage: Record {
    package struct Recipient: Record {
        package var peer = PeerID.placeholder
        package var name = ""
        package var error: PeerError?
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("peer", &peer)
            members.required("name", &name)
            members.optional("error", &error)
        }
    }

    package var id = ""
    package var to: [Recipient] = []
    package var topic = ""
    package var key: String?
    package var size = 0
    package var time = Timestamp(unixMilliseconds: 0)
    package var ttl: Duration?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.required("to", &to)
        members.required("topic", &topic)
        members.nullable("key", &key)
        members.required("size", &size)
        members.required("time", &time)
        members.nullable("ttl", &ttl)
    }
}

package struct OutboxCancelReply: Record {
    package var id = ""
    package var mayHaveArrived = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("id", &id)
        members.flag("may_have_arrived", &mayHaveArrived)
    }
}
