import Model
import Store
import Testing

@testable import Publishing

struct FilterTableTests {
    private static let topics = ["a/1", "a/2", "a/*", "*/1", "b", "c", "*"]

    private let view: FilterTable.View
    private let senderChoices: [Set<PeerID>?]

    init() throws {
        let other = try #require(PeerID(bytes: [UInt8](repeating: 1, count: PeerID.byteCount)))
        let scope = try TopicScope([TopicFilter("a/*")])
        let guestScope = try TopicScope([TopicFilter("a/*"), TopicFilter("b")])
        view = FilterTable.View(scope: scope, guestScope: guestScope, sender: PeerID.placeholder)
        senderChoices = [nil, nil, [PeerID.placeholder, other], [other]]
    }

    @Test(arguments: 0..<8 as Range<UInt64>)
    func updatesAgreeWithWorkingEverythingOutAnew(seed: UInt64) throws {
        _ = try checkUpdates(after: [], count: 100, maxTopics: 3, seed: seed)
    }

    /// An interest has one topic at most here, since past the limit the table does not look at more.
    @Test(arguments: [false, true])
    func updatesAgreeAcrossTheLimit(isCursor: Bool) throws {
        var filter = MessageFilter()
        filter.topics = try (0..<Limits.announcedFilters - 2).map { try TopicFilter("a/filler\($0)") }
        let filler = Interest(filter, isCursor: isCursor, allowsGuests: false)

        let crossings = try checkUpdates(after: [filler], count: 30, maxTopics: 1, seed: isCursor ? 1 : 0)
        #expect(crossings >= 2, "the updates must cross the limit in both directions")
    }

    @Test func topicsThatTwoInterestsShareCountOnce() throws {
        var filter = MessageFilter()
        filter.topics = try (0..<Limits.announcedFilters).map { try TopicFilter("a/\($0)") }
        let interest = Interest(filter, isCursor: false, allowsGuests: false)

        #expect(FilterTable([interest, interest], view: view).filters == allFilters(of: [interest]))
    }

    /// Replaces a random tail of the interests after `fixed`. Returns how often that crossed the limit.
    private func checkUpdates(after fixed: [Interest], count: Int, maxTopics: Int, seed: UInt64) throws -> Int
    {
        var random = SeededRandom(seed: seed)
        var interests = fixed
        let table = FilterTable(interests, view: view)
        var keys = table.keys
        var wasPastLimit = false
        var crossings = 0
        for step in 0..<count {
            let keptCount = Int.random(in: fixed.count...interests.count, using: &random)
            interests.removeLast(interests.count - keptCount)
            for _ in 0..<Int.random(in: 0...6, using: &random) {
                interests.append(try randomInterest(maxTopics: maxTopics, using: &random))
            }
            let changed = table.update(to: interests, keeping: keptCount)

            let all = allFilters(of: interests)
            let isPastLimit = all.count > Limits.announcedFilters
            let expected = isPastLimit ? all.widened : all
            let expectedKeys = Set(expected.map(\.key))
            try #require(table.filters == expected, "step \(step)")
            try #require(table.keys == expectedKeys, "step \(step)")
            try #require(changed == keys.symmetricDifference(expectedKeys), "step \(step)")

            if isPastLimit != wasPastLimit { crossings += 1 }
            wasPastLimit = isPastLimit
            keys = expectedKeys
        }
        return crossings
    }

    /// The naive model, which keeps nothing between updates and knows no limit.
    private func allFilters(of interests: [Interest]) -> Set<AnnouncedFilter> {
        var all: Set<AnnouncedFilter> = []
        for interest in interests where interest.filter.senders?.contains(PeerID.placeholder) != false {
            let scope = interest.allowsGuests ? view.guestScope : view.scope
            let wanted = interest.filter.topics.isEmpty ? [TopicFilter.everything] : interest.filter.topics
            for topic in wanted.flatMap(scope.covering) {
                all.insert(AnnouncedFilter(topic, isCursor: interest.isCursor))
            }
        }
        return all
    }

    private func randomInterest(maxTopics: Int, using random: inout SeededRandom) throws -> Interest {
        let topicCount = Int.random(in: 0...maxTopics, using: &random)
        let texts = Self.topics.shuffled(using: &random).prefix(topicCount)
        var filter = MessageFilter()
        filter.topics = try texts.map { try TopicFilter($0) }
        filter.senders = senderChoices[Int.random(in: senderChoices.indices, using: &random)]
        let isCursor = Bool.random(using: &random)
        return Interest(filter, isCursor: isCursor, allowsGuests: Bool.random(using: &random))
    }
}
