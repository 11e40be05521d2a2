import Model
import Store
import Testing

struct InboxTests {
    let scratch: Scratch
    let alice: Sender
    let guest: Sender

    init() throws {
        (scratch, alice, guest) = (try Scratch(), try sender(1), try sender(2, isTrusted: false))
    }

    @Test(arguments: [0, 3, 100_000])
    func aMessageIsReadBackAsItCameAfterReopening(bytes: Int) throws {
        let body = (0..<bytes).map { UInt8(truncatingIfNeeded: $0 * 255) }
        let sent = records(1...1, run: .max, topic: try Topic("é/'"), body: body)
        let stored = try scratch.commit(sent, from: alice, limit: 1 << 20).stored
        try scratch.reopen()
        #expect(stored.map(\.message) == sent.map(\.message))
        #expect(try scratch.page().messages == stored)
    }

    @Test func repeatsAreAcceptedButNotStored() throws {
        try scratch.commit(records(1...2), from: alice)
        let commit = try scratch.commit(records(1...3) + records(3...4), from: alice)
        #expect(commit.accepted == [5])
        #expect(commit.stored.map(\.seq) == [3, 4])
    }

    @Test func anotherRunOrSenderIsNoRepeat() throws {
        try scratch.commit(records(1...2), from: alice)
        #expect(try scratch.commit(records(1...1, run: 2), from: alice).stored.count == 1)
        #expect(try scratch.commit(records(1...1), from: guest).stored.count == 1)
        #expect(try scratch.commit(records(2...2), from: alice).stored.isEmpty)
    }

    @Test func aRepeatIsKnownAfterPruningReopeningAndAChangeOfTrust() throws {
        try scratch.commit(records(1...1), from: alice)
        try scratch.commit(records(1...20), from: sender(3))
        try scratch.reopen()
        let commit = try scratch.commit(records(1...1), from: sender(1, isTrusted: false))
        #expect(commit.accepted == [1] && commit.stored.isEmpty)
        #expect(scratch.store.inbox.state.lastSeq == 21)
    }

    @Test func onlyASendersOldestRunsAreForgotten() throws {
        let batch = { (runs: ClosedRange<UInt64>) in runs.flatMap { records(1...1, run: $0, body: []) } }
        try scratch.commit(batch(1...16_385), from: alice, limit: 8 << 20)
        // The most that one batch of a queue can hold.
        #expect(try scratch.commit(batch(8194...16_385), from: alice, limit: 8 << 20).stored.isEmpty)
        #expect(try scratch.commit(batch(1...1), from: alice, limit: 8 << 20).stored.count == 1)
    }

    @Test func aLimitIsLoweredByMoreThanOneCommitDeletes() throws {
        try scratch.commit(records(1...10_000), from: alice, limit: 16 << 20)
        _ = try scratch.store.cursors.open(Label("slow"), filter: MessageFilter(), after: 9000)
        #expect(try scratch.store.inbox.trim(to: Scratch.limit).heldBy == [Label("slow")])
        #expect(scratch.store.inbox.state.bytes == 1000 * 1000)
        _ = try scratch.store.cursors.delete(Label("slow"))
        #expect(try scratch.store.inbox.trim(to: Scratch.limit).heldBy.isEmpty)
        #expect(try scratch.page(after: 9993).messages.count == 7 && scratch.store.inbox.state.bytes == 7000)
    }

    @Test func guestsAndTrustedPeersPushOutOnlyTheirOwn() throws {
        try scratch.commit(records(1...2), from: alice)
        try scratch.commit(records(1...20), from: guest)
        #expect(try scratch.page().messages.map(\.seq) == [1, 2, 22])
        try scratch.commit(records(3...12), from: alice)
        #expect(try scratch.page().messages.map(\.seq) == [22] + Array(26...32))
        #expect(scratch.store.inbox.state.bytes == Scratch.limit)
    }

    @Test func whatCannotFitStopsItsBatchAndCostsNothing() throws {
        let large = records(2...2, body: Scratch.body + [0])
        #expect(try scratch.commit(records(1...1) + large + records(3...3), from: guest).accepted == [1])
        #expect(try scratch.page().messages.map(\.seq) == [1])
        #expect(try scratch.commit(large, from: guest, limit: 1 << 20).stored.count == 1)
    }

    @Test func aReaderIsToldWhatWasPrunedBeforeItCame() throws {
        try scratch.commit(records(1...1), from: guest)
        try scratch.commit(records(1...10), from: alice)
        let gap = try #require(try scratch.page().gap)
        #expect([gap.first, gap.last, gap.count] == [2, 4, 3])
        #expect(try scratch.page(after: 3).gap?.count == 1)
        #expect(try scratch.page(after: 4).gap == nil)
    }

    @Test(arguments: [(2, Int.max, [2, 2, 1]), (100, 3000, [3, 2]), (100, 1, [1, 1, 1, 1, 1])])
    func pagesCoverEveryMessageOnce(limit: Int, maxBytes: Int, sizes: [Int]) throws {
        try scratch.commit(records(1...5), from: alice)
        var pages = [try scratch.page(limit: limit, maxBytes: maxBytes)]
        while let last = pages.last, last.hasMore, pages.count < 10 {
            pages.append(try scratch.page(after: last.next, limit: limit, maxBytes: maxBytes))
        }
        #expect(pages.map(\.messages.count) == sizes)
        #expect(pages.flatMap(\.messages).map(\.seq) == Array(1...5))
    }

    @Test func anOversizedMessageCanBeLeftUnread() throws {
        let body = (0..<5000).map { UInt8(truncatingIfNeeded: $0) }
        try scratch.commit(records(1...1) + records(2...2, body: body), from: alice)
        func page(after: Int, maxBytes: Int) throws -> InboxPage {
            try scratch.store.inbox.page(
                after: after, filter: .init(), limit: 9, maxBytes: maxBytes, allowsOversized: false)
        }
        let first = try page(after: 0, maxBytes: 3000)
        #expect(first.messages.count == 1 && first.oversizedBytes == nil)
        let second = try page(after: first.next, maxBytes: 3000)
        #expect(second.messages.isEmpty && second.next == 1 && second.hasMore)
        let third = try page(after: second.next, maxBytes: try #require(second.oversizedBytes))
        #expect(third.messages.map(\.message.body) == [body])
    }

    @Test func aFilterPassesOverMessagesWithoutAGap() throws {
        try scratch.commit(records(1...1, topic: Topic("a/1"), body: []), from: guest)
        try scratch.commit(records(1...1, topic: Topic("a/2")) + records(2...2), from: alice)
        var (byTopic, bySender, byTrust) = (MessageFilter(), MessageFilter(), MessageFilter())
        byTopic.topics = [try TopicFilter("a/*")]
        bySender.senders = [guest.id]
        byTrust.isTrustedOnly = true
        for (filter, expected) in [(byTopic, [1, 2]), (bySender, [1]), (byTrust, [2, 3])] {
            let page = try scratch.page(filter: filter)
            #expect(page.messages.map(\.seq) == expected)
            #expect(page.gap == nil && page.next == 3 && !page.hasMore)
        }
    }
}
