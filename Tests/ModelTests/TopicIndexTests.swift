import Model
import Testing

struct TopicIndexTests {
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
