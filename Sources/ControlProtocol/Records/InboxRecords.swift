import Model

/// A message, as `message.list` and the `message` event show it.
package struct ReceivedMessage: Record, Hashable {
    package static var schemaName: String? { "event.message" }
    private var type = "message"
    /// Its place in the inbox. Only a stored message has one.
    package var seq: Int?
    package var id = ""
    package var from = PeerID.placeholder
    package var name = ""
    package var trusted = false
    package var topic = ""
    package var delivery = Delivery.stored
    package var body: [UInt8] = []
    package var file: AnnouncedFile?
    package var time = Timestamp(unixMilliseconds: 0)
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("type", &type, as: .choice([type]))
        members.optional("seq", &seq)
        members.required("id", &id)
        members.required("from", &from)
        members.required("name", &name)
        members.required("trusted", &trusted)
        members.required("topic", &topic)
        members.required("delivery", &delivery)
        members.content(&body, &file)
        members.required("time", &time)
    }
}

extension Members {
    mutating func content(_ body: inout [UInt8], _ file: inout AnnouncedFile?) {
        var (path, isFolder, isGone) = (file?.path, file?.isFolder, file?.isGone == true)
        bytes("body", &body)
        bytes("file", &path)
        optional("folder", &isFolder)
        flag("file_gone", &isGone)
        file = path.map { AnnouncedFile(path: $0, isFolder: isFolder, isGone: isGone) }
    }
}

/// One page of the inbox or the outbox.
package struct Page<Message: Record>: ItemHolder {
    package typealias Item = Message
    package var messages: [Message] = []
    package var hasMore = false
    /// The next page's `after`.
    package var next = 0
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("messages", &messages)
        members.required("more", &hasMore)
        members.required("next", &next)
    }
}

package struct MessageListParameters: Record {
    package var after = 0
    package var limit: Int?
    package var last: Int?
    package var topics: [String] = []
    package var from: String?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("after", &after, default: 0, "Only stored messages with a higher seq")
        members.optional("limit", &limit, "At most this many")
        members.optional("last", &last, "Start so many matching messages before the end")
        members.optional("topic", &topics, default: [], "Only these topics")
        members.optional("from", &from, "Only what comes from this peer")
    }
}

package struct SubscribeParameters: Record {
    /// Names of types, or prefixes such as `peer.*`. Nil is all.
    package var types: [String]?
    package var topics: [String] = []
    package var from: String?
    package var isTrustedOnly = false
    package var allowsGuests = false
    package var after: Int?
    package var cursor: Label?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.optional("types", &types, "Only these types of event")
        members.optional(
            "topics", &topics, default: [], "Only messages on these topics, and values with these keys")
        members.optional("from", &from, "Only what comes from this peer")
        members.flag("trusted", &isTrustedOnly, "Only what comes from trusted peers")
        members.flag("guests", &allowsGuests, "Also what guests publish, and the values that they hold")
        members.optional("after", &after, "Only stored messages with a higher seq")
        members.optional("cursor", &cursor, "Start where this named reader has got to, making it if need be")
    }
}

/// Events that a subscriber has missed.
package struct Gap: Record {
    package var missed = 0
    /// Set if they were stored messages that the inbox has dropped.
    package var firstSeq: Int?
    package var lastSeq: Int?
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("missed", &missed)
        members.optional("first_seq", &firstSeq)
        members.optional("last_seq", &lastSeq)
    }
}

package struct CursorParameters: Record {
    package var name = Label.placeholder
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The cursor's name")
    }
}

package struct AcknowledgeParameters: Record {
    package var name = Label.placeholder
    package var seq = 0
    package init() {}
    package mutating func map(_ members: inout Members) {
        members.required("name", &name, "The cursor's name")
        members.required("seq", &seq, "The last of them")
    }
}

package struct CursorsReply: Record {
    package struct Cursor: Record {
        package var name = ""
        package var seq = 0
        package var behind = 0
        package var topics: [String] = []
        package var from: PeerID?
        package var isTrustedOnly = false
        package init() {}
        package mutating func map(_ members: inout Members) {
            members.required("name", &name)
            members.required("seq", &seq)
            members.required("behind", &behind)
            members.required("topics", &topics)
            members.nullable("from", &from)
            members.required("trusted", &isTrustedOnly)
        }
    }

    package var cursors: [Cursor] = []
    package init() {}
    package mutating func map(_ members: inout Members) { members.required("cursors", &cursors) }
}
