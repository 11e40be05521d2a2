import Model

/// Which messages a reader wants. What is left empty matches all.
package struct MessageFilter: Hashable, Sendable {
    package var topics: [TopicFilter] = []
    /// Any of these.
    package var senders: Set<PeerID>?
    package var isTrustedOnly = false

    package init() {}

    /// For a cursor, which keeps one sender at most.
    package var sender: PeerID? { senders?.first }

    package func matches(sender: PeerID, isTrusted: Bool, topic: String) -> Bool {
        matches(sender: sender, isTrusted: isTrusted) && matches(topic: topic)
    }

    package func matches(sender: PeerID, isTrusted: Bool) -> Bool {
        (isTrusted || !isTrustedOnly) && senders?.contains(sender) != false
    }

    package func matches(topic: String) -> Bool { topics.isEmpty || topics.contains { $0.matches(topic) } }
}
