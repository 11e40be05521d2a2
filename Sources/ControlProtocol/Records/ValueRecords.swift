import Model

/// One writer's value, as `value.list` and the events `value` and `value.gone` show it.
package struct ValueSummary: Record, Hashable {
    package static var schemaName: String? { "Value" }
    package var key = ""
    package var from = PeerID.placeholder
    /// Empty if no name is known for the writer.
    package var name = ""
    package var trusted = true
    /// Empty for a value that has gone.
    package var body: [UInt8] = []
    package var version: Int64 = 0
    package var isHeld = false
    /// When this daemon learned of it.
    package var time = Timestamp(unixMilliseconds: 0)
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("key", &key)
        members.required("from", &from)
        members.required("name", &name)
        members.required("trusted", &trusted)
        members.bytes("body", &body)
        members.required("version", &version)
        members.required("held", &isHeld)
        members.required("time", &time)
    }

    /// Of several values of one key, the newest has the highest rank.
    package var rank: (Int64, PeerID, Int) { (version, from, isHeld ? 1 : 0) }
}

package struct ValueSetParameters: Record {
    package var key = ""
    package var body: [UInt8] = []
    package var isHeld = false
    package var isForGuests = false
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("key", &key, "Spelt as a topic")
        members.bytes("body", &body, "The value")
        members.flag("held", &isHeld, "Store it nowhere, and drop it when this connection closes")
        members.flag("guests", &isForGuests, "Give a held value to guests too")
    }
}

package struct ValueSetReply: Record {
    package var version: Int64 = 0
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("version", &version) }
}

package struct ValueUnsetParameters: Record {
    package var key = ""
    package var isHeld: Bool?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("key", &key, "The value's key")
        members.optional(
            "held", &isHeld, "Which to drop; by default the held value, if this connection holds one")
    }
}

package struct ValueListParameters: Record {
    package var keys: [String] = []
    package var from: String?
    package var isNewestOnly = false
    package var allowsGuests = false
    package var after = 0
    package var limit: Int?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("keys", &keys, default: [], "Only keys that match one of these filters")
        members.optional("from", &from, "Only this writer's")
        members.flag("newest", &isNewestOnly, "Only the newest value of each key")
        members.flag("guests", &allowsGuests, "Also the values that guests hold")
        members.optional("after", &after, default: 0, "The last page's next")
        members.optional("limit", &limit, "At most this many")
    }
}

package struct ValuesReply: ItemHolder {
    package typealias Item = ValueSummary
    package var values: [ValueSummary] = []
    package var hasMore = false
    /// The next page's `after`.
    package var next = 0
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("values", &values)
        members.required("more", &hasMore)
        members.required("next", &next)
    }
}
