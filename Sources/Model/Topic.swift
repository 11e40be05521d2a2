/// A label that a sender puts on a message, such as `sensors/door`. The default is empty.
package struct Topic: Hashable, Sendable {
    package static let none = Topic(unchecked: "")

    package let text: String

    /// For a client to pass on what its user gave. The daemon checks it, and says what is wrong.
    package init(unchecked text: String) { self.text = text }

    package init(_ text: String) throws(PeerError) {
        guard text.utf8.count <= Limits.topicBytes else {
            throw .invalid("the topic has \(text.utf8.count) bytes; the limit is \(Limits.topicBytes)")
        }
        try self.init(text, called: "topic")
    }

    private init(_ text: String, called noun: String) throws(PeerError) {
        guard !text.unicodeScalars.contains(where: { $0.isControl || $0 == "*" }) else {
            throw .invalid("the \(noun) \(text.quoted) contains a control character or \"*\"; remove it")
        }
        self.text = text
    }

    package static func == (a: Topic, b: Topic) -> Bool { a.text.hasSameBytes(as: b.text) }
}

extension Topic {
    /// A key of the daemon's own, which no client or rule can spell.
    package var isReserved: Bool { text.utf8.first == UInt8(ascii: "*") }

    /// A value's key is spelt as a topic, but is never empty.
    package init(key text: String) throws(PeerError) {
        guard (1...Limits.topicBytes).contains(text.utf8.count) else {
            throw .invalid("the key has \(text.utf8.count) bytes; use 1 to \(Limits.topicBytes)")
        }
        try self.init(text, called: "key")
    }
}
