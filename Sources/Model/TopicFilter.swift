/// Matches topics byte for byte. A last `*` matches any rest, and an earlier one, which is a whole level,
/// matches any one level.
package struct TopicFilter: Hashable, Sendable {
    package static let everything = TopicFilter(stem: .none, isPrefix: true, openLevels: [])

    private static let slash = UInt8(ascii: "/")
    private static let star = UInt8(ascii: "*")

    /// All but a last `*`.
    let stem: Topic
    let isPrefix: Bool
    /// The levels of `stem` that are a `*`, counted from 0.
    let openLevels: [Int]

    private init(stem: Topic, isPrefix: Bool, openLevels: [Int]) {
        self.stem = stem
        self.isPrefix = isPrefix
        self.openLevels = openLevels
    }

    package init(_ text: String) throws(PeerError) {
        isPrefix = text.utf8.last == Self.star
        let bytes = text.utf8.dropLast(isPrefix ? 1 : 0)
        guard bytes.count <= Limits.topicBytes else {
            throw .invalid("the filter has \(bytes.count) bytes; the limit is \(Limits.topicBytes)")
        }
        guard !text.unicodeScalars.contains(where: \.isControl) else {
            throw .invalid("the filter \(text.quoted) contains a control character; remove it")
        }
        let levels = Array(bytes).split(separator: Self.slash, omittingEmptySubsequences: false)
        openLevels = levels.indices.filter { levels[$0].contains(Self.star) }
        guard openLevels.allSatisfy({ levels[$0].count == 1 && $0 < levels.count - 1 }) else {
            throw .invalid(
                "the filter \(text.quoted) has a \"*\" inside a level; use it as a whole level, or at the end"
            )
        }
        stem = Topic(unchecked: String(decoding: bytes, as: UTF8.self))
    }

    package var text: String { stem.text + (isPrefix ? "*" : "") }

    /// The one topic that it matches, if it has no `*`.
    package var exactTopic: Topic? { isPrefix || !openLevels.isEmpty ? nil : stem }

    package func matches(_ topic: String) -> Bool { matches(masked: Self.masking(openLevels, of: topic)) }

    /// The topic must have had this filter's `openLevels` masked.
    func matches(masked topic: String) -> Bool {
        isPrefix ? topic.utf8.has(stem.text.utf8) : topic.hasSameBytes(as: stem.text)
    }

    /// The topic with a `*` in place of each of those levels.
    static func masking(_ openLevels: [Int], of topic: String) -> String {
        guard !openLevels.isEmpty else { return topic }
        var masked: [UInt8] = []
        masked.reserveCapacity(topic.utf8.count + openLevels.count)
        var remaining = openLevels[...]
        var level = 0
        for byte in topic.utf8 {
            if byte == slash {
                if remaining.first == level {
                    masked.append(star)
                    remaining.removeFirst()
                }
                level += 1
            } else if remaining.first == level {
                continue
            }
            masked.append(byte)
        }
        return String(decoding: masked, as: UTF8.self)
    }
}
