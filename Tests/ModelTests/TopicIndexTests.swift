import Model
import Testing

struct TopicIndexTests {
    @Test(arguments: [
        ("sensors/*/temp", "sensors/door/temp", true), ("sensors/*/temp", "sensors//temp", true),
        ("sensors/*/temp", "sensors/a/b/temp", false), ("sensors/*/temp", "sensors/temp", false),
        ("sensors/*/temp", "sensors/door/temperature", false), ("*/temp", "door/temp", true),
        ("*/temp", "temp", false), ("*/*", "a/b/c", true), ("*/*", "a", false), ("a/*/c*", "a/b/cd/e", true),
        ("*/*/c", "a/b/c", true), ("a/+/c", "a/b/c", false), ("a/#", "a/#", true), ("a/*/", "a/b", false),
    ])
    func aStarBeforeTheLastLevelMatchesOneLevel(filter: String, topic: String, matches: Bool) throws {
        #expect(try TopicFilter(filter).matches(topic) == matches)
        #expect(try TopicFilter(filter).text == filter)
    }

    @Test(arguments: ["a*/b", "*a/b", "a/**/b", "**", "a/*b", "a/*\u{301}/b", "a\n*"])
    func aStarInsideALevelIsRefused(filter: String) {
        #expect(throws: PeerError.self) { try TopicFilter(filter) }
    }

    @Test(arguments: [1, 5, 40, 200])
    func filtersWithOpenLevelsMatchLevelByLevel(count: Int) throws {
        var random = SeededRandom(seed: UInt64(count))
        func levels(_ choices: [String]) -> [String] {
            (0..<Int.random(in: 1...5, using: &random)).map { _ in choices.randomElement(using: &random) ?? ""
            }
        }
        let filters = (0..<count).map { _ in ["a"] + levels(["a", "b", "c", "", "*"]) }
        let index = TopicIndex(try filters.map { try TopicFilter($0.joined(separator: "/")) })

        for _ in 0..<2000 {
            let topic = ["a"] + levels(["a", "b", "c", "ab", ""])
            let isMatched = filters.contains { filter in
                (filter.last == "*" ? topic.count >= filter.count : topic.count == filter.count)
                    && zip(filter, topic).allSatisfy { $0 == "*" || $0 == $1 }
            }
            #expect(index.matches(topic.joined(separator: "/")) == isMatched)
        }
    }

    @Test(arguments: [0, 1, 5, 40, 200])
    func itMatchesAsTheFiltersDoOneByOne(count: Int) throws {
        var random = SeededRandom(seed: UInt64(count))
        // The last two are one letter in two Unicode forms.
        let letters = ["a", "b", "/", "\u{e9}", "e\u{301}"]
        func text(_ lengths: ClosedRange<Int>) -> String {
            (0..<Int.random(in: lengths, using: &random)).map { _ in
                letters.randomElement(using: &random) ?? ""
            }.joined()
        }
        let filters = try (0..<count).map { try TopicFilter($0 % 2 == 0 ? text(0...4) : text(2...4) + "*") }
        let index = TopicIndex(filters)

        for _ in 0..<2000 {
            let topic = text(0...5)
            #expect(index.matches(topic) == filters.contains { $0.matches(topic) })
        }
    }
}
