/// Finds whether any of some filters matches a topic, in a time that grows only with the logarithm of their number.
package struct TopicIndex: Hashable, Sendable {
    /// Up to this many are faster to try in turn.
    private static let maxTriedInTurn = 16

    package let given: [TopicFilter]
    /// In the order of their stems. None is covered by a prefix, so only the last that is not past a topic can match it.
    private var filters: [TopicFilter] = []

    package init(_ given: [TopicFilter]) {
        self.given = given
        let sorted = given.sorted {
            $0.stem == $1.stem ? $0.isPrefix && !$1.isPrefix : Self.precedes($0.stem.text, $1.stem.text)
        }
        for filter in sorted where filters.last?.matches(filter.stem.text) != true { filters.append(filter) }
    }

    /// About how many comparisons a match takes.
    package var cost: Int { min(filters.count, 2 * Self.maxTriedInTurn) }

    package func matches(_ topic: String) -> Bool {
        guard filters.count > Self.maxTriedInTurn else { return filters.contains { $0.matches(topic) } }
        var range = filters.indices
        while range.count > 1 {
            let middle = range.lowerBound + range.count / 2
            let isBefore = Self.precedes(topic, filters[middle].stem.text)
            range = isBefore ? range.lowerBound..<middle : middle..<range.upperBound
        }
        return filters[range.lowerBound].matches(topic)
    }

    /// By their bytes. `String`'s own order is that of normalized text.
    private static func precedes(_ one: String, _ other: String) -> Bool {
        one.utf8.withMemory { ours in other.utf8.withMemory { ours.lexicographicallyPrecedes($0) } }
    }
}
