extension TopicFilter {
    struct Overlap: Hashable {
        let filter: TopicFilter
        /// Otherwise no filter can say just what both match, and this one matches more.
        let isExact: Bool
    }

    private typealias Level = ArraySlice<UInt8>

    /// What both match. Nil if no topic does.
    func overlap(with other: TopicFilter) -> Overlap? {
        var ours = levels[...]
        var theirs = other.levels[...]
        var common: [Level] = []
        while let one = ours.first, let another = theirs.first {
            if isPrefix, ours.count == 1 {
                return overlap(after: common, ending: one, with: theirs, of: other)
            }
            if other.isPrefix, theirs.count == 1 {
                return overlap(after: common, ending: another, with: ours, of: self)
            }
            guard one == another || Self.isOpen(one) || Self.isOpen(another) else { return nil }
            common.append(Self.isOpen(one) ? another : one)
            ours.removeFirst()
            theirs.removeFirst()
        }
        return ours.isEmpty && theirs.isEmpty ? overlap(of: common, isPrefix: false) : nil
    }

    /// The last one is only the start of a level if the filter `isPrefix`.
    private var levels: [Level] {
        Array(stem.text.utf8).split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
    }

    private static func isOpen(_ level: Level) -> Bool { level == [UInt8(ascii: "*")] }

    /// One filter has come to its last `*`, after `start`. The other still has the levels `rest`.
    private func overlap(
        after common: [Level], ending start: Level, with rest: ArraySlice<Level>, of other: TopicFilter
    )
        -> Overlap?
    {
        let level = rest[rest.startIndex]
        if level.starts(with: start) { return overlap(of: common + rest, isPrefix: other.isPrefix) }
        if Self.isOpen(level) { return Overlap(filter: self, isExact: false) }
        guard other.isPrefix, rest.count == 1, start.starts(with: level) else { return nil }
        return overlap(of: common + [start], isPrefix: true)
    }

    /// Nil if it is longer than any topic.
    private func overlap(of levels: [Level], isPrefix: Bool) -> Overlap? {
        let text = String(decoding: Array(levels.joined(separator: [UInt8(ascii: "/")])), as: UTF8.self)
        return (try? TopicFilter(isPrefix ? text + "*" : text)).map { Overlap(filter: $0, isExact: true) }
    }
}
