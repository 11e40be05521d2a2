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
        guard !text.unicodeScalars.contains(where: { $0.isControl || $0 == "*" }) else {
            throw .invalid("the topic \(text.quoted) contains a control character or \"*\"; remove it")
        }
        self.text = text
    }

    package static func == (a: Topic, b: Topic) -> Bool { a.text.hasSameBytes(as: b.text) }
}

/// Matches one topic byte for byte or, if it ends in `*`, every topic that starts with the rest.
package struct TopicFilter: Hashable, Sendable {
    let stem: Topic
    let isPrefix: Bool

    package init(_ text: String) throws(PeerError) {
        isPrefix = text.unicodeScalars.last == "*"
        stem = try Topic(isPrefix ? String(text.unicodeScalars.dropLast()) : text)
    }

    package var text: String { stem.text + (isPrefix ? "*" : "") }

    package func matches(_ topic: String) -> Bool {
        isPrefix ? topic.utf8.has(stem.text.utf8) : topic.hasSameBytes(as: stem.text)
    }
}
