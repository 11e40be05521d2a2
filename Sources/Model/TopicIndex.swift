/// Finds whether any of some filters matches a topic. The time grows only with the logarithm of their number,
/// and with the number of ways in which they place a `*` among their levels.
package struct TopicIndex: Hashable, Sendable {
    /// Filters that leave the same levels open.
    private struct Family: Hashable, Sendable {
        /// Up to this many are faster to try in turn.
        private static let maxTriedInTurn = 16

        let openLevels: [Int]
        /// In the order of their stems. None is covered by a prefix, so only the last that is not past
        /// a topic can match it.
        private var filters: [TopicFilter] = []

        init(_ given: [TopicFilter], openLevels: [Int]) {
            self.openLevels = openLevels
            let sorted = given.sorted {
                $0.stem == $1.stem ? $0.isPrefix && !$1.isPrefix : Self.precedes($0.stem.text, $1.stem.text)
            }
            for filter in sorted where filters.last?.matches(masked: filter.stem.text) != true {
                filters.append(filter)
            }
        }

        var cost: Int { min(filters.count, 2 * Self.maxTriedInTurn) + (openLevels.isEmpty ? 0 : 8) }

        func matches(_ topic: String) -> Bool {
            let topic = TopicFilter.masking(openLevels, of: topic)
            guard filters.count > Self.maxTriedInTurn else {
                return filters.contains { $0.matches(masked: topic) }
            }
            let past = filters.partitionPoint { Self.precedes(topic, $0.stem.text) }
            return past > 0 && filters[past - 1].matches(masked: topic)
        }

        /// By their bytes. `String`'s own order is that of normalized text.
        private static func precedes(_ one: String, _ other: String) -> Bool {
            one.utf8.withMemory { ours in other.utf8.withMemory { ours.lexicographicallyPrecedes($0) } }
        }
    }

    /// Filters from others may place their `*` in this many ways, each of which costs every match some time.
    package static let maxFamilies = 64

    package let given: [TopicFilter]
    private let families: [Family]

    package init(_ given: [TopicFilter]) {
        self.given = given
        families = Dictionary(grouping: given, by: \.openLevels).map { Family($1, openLevels: $0) }
            .sorted { $0.openLevels.lexicographicallyPrecedes($1.openLevels) }
    }

    /// About how many comparisons a match takes.
    package var cost: Int { families.reduce(0) { $0 + $1.cost } }

    package var hasTooManyFamilies: Bool { families.count > Self.maxFamilies }

    package func matches(_ topic: String) -> Bool { families.contains { $0.matches(topic) } }
}
