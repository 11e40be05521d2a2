import Model

/// Which messages a reader wants. What is left empty matches all.
package struct MessageFilter: Hashable, Sendable {
    package var topics: [TopicFilter] {
        get { index.given }
        set { index = TopicIndex(newValue) }
    }
    /// Any of these.
    package var senders: Set<PeerID>?
    package var isTrustedOnly = false

    private var index = TopicIndex([])

    package init() {}

    /// About how many comparisons a match takes.
    var cost: Int { 1 + index.cost }

    package var hasTooManyFamilies: Bool { index.hasTooManyFamilies }

    /// For a cursor, which keeps one sender at most.
    package var sender: PeerID? { senders?.first }

    package func matches(sender: PeerID, isTrusted: Bool, topic: String) -> Bool {
        matches(sender: sender, isTrusted: isTrusted) && matches(topic: topic)
    }

    package func matches(sender: PeerID, isTrusted: Bool) -> Bool {
        (isTrusted || !isTrustedOnly) && senders?.contains(sender) != false
    }

    package func matches(topic: String) -> Bool { topics.isEmpty || index.matches(topic) }
}
