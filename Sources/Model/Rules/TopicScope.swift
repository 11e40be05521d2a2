/// The topics on which somebody may act. Unlike a reader's filters, an empty one matches nothing.
package struct TopicScope: Hashable, Sendable {
    package static let everything = TopicScope([.everything])
    package static let nothing = TopicScope([])

    package let isEverything: Bool
    private let index: TopicIndex

    package init(_ filters: [TopicFilter]) {
        isEverything = filters.contains(.everything)
        index = TopicIndex(isEverything ? [.everything] : filters.withoutRepeats)
    }

    package var isEmpty: Bool { index.given.isEmpty }

    package func matches(_ topic: String) -> Bool { isEverything || index.matches(topic) }

    /// Filters for what `wanted` matches inside it. They never match anything outside it.
    package func narrowing(_ wanted: TopicFilter) -> [TopicFilter] {
        overlaps(with: wanted).filter(\.isExact).map(\.filter)
    }

    /// Like `narrowing`, but they leave nothing out, and may match a little more.
    package func covering(_ wanted: TopicFilter) -> [TopicFilter] { overlaps(with: wanted).map(\.filter) }

    private func overlaps(with wanted: TopicFilter) -> [TopicFilter.Overlap] {
        let whole = TopicFilter.Overlap(filter: wanted, isExact: true)
        if isEverything { return [whole] }
        if let topic = wanted.exactTopic { return matches(topic.text) ? [whole] : [] }
        let all = index.given.compactMap(wanted.overlap)
        return all.contains(whole) ? [whole] : all.withoutRepeats
    }
}
