import Model
import Session
import Testing

struct ChannelTests {
    let pair: Pair
    let link: Pair.Link

    init() throws {
        pair = try Pair()
        link = pair.connect()
    }

    func frames(waitingAt end: End) throws -> [NumberedFrame] {
        try FrameTests.decode(Array(end.inbound.bytes), pieces: 1 << 20).compactMap {
            if case .numbered(let frame) = $0 { frame } else { nil }
        }
    }

    @Test func aReaderThatStopsStallsOnlyItsOwnChannel() throws {
        let stalled = try pair.leader.open()
        stalled.write(.init(repeating: 0, count: Channel.initialCredit + 5))
        pair.settle()
        try pair.leader.open().write([1])
        pair.settle()
        #expect(pair.follower.accepted.map(\.incoming.count) == [Channel.initialCredit, 1])
        #expect(stalled.room == 0)
        pair.follower.accepted[0].consume(Channel.initialCredit)
        pair.settle()
        #expect(pair.follower.accepted[0].incoming.count == 5 && stalled.room > 0)
    }

    @Test func bulkWaitsForEverythingElse() throws {
        let (bulk, small) = (try pair.leader.open(), try pair.leader.open())
        pair.settle()
        bulk.isBulk = true
        bulk.write(.init(repeating: 0, count: 50_000))
        small.write(.init(repeating: 1, count: 3000))
        for _ in 0..<3 { pair.step(link.leader, limit: 1000) }
        #expect([bulk.framedBytes, small.framedBytes] == [0, 3000])
        pair.settle()
        #expect(bulk.framedBytes == 50_000)
    }

    @Test func bulkIsNotStarved() throws {
        let (bulk, busy) = (try pair.leader.open(), try pair.leader.open())
        pair.settle()
        pair.follower.accepted[1].window = 1 << 20
        pair.settle()
        bulk.isBulk = true
        bulk.write([1])
        busy.write(.init(repeating: 1, count: 500_000))
        for _ in 0..<20 { pair.step(link.leader, limit: 10_000) }
        #expect(bulk.framedBytes == 1 && busy.framedBytes < 500_000)
    }

    @Test func whatWasAbortedIsNotReplayed() throws {
        let (withdrawn, kept) = (try pair.leader.open(), try pair.leader.open())
        pair.settle()
        withdrawn.write([1])
        withdrawn.end()
        kept.write([2])
        pair.step(link.leader)
        pair.cut(link)
        withdrawn.abort(.timeout)
        pair.connect()
        #expect(pair.follower.accepted.map(\.incoming) == [[], [2]])
        #expect(pair.follower.accepted.map(\.failure) == [.timeout, nil])
        #expect(pair.follower.accepted.first?.hasPeerEnded == false)
    }

    @Test func aChannelAbortedBeforeItLeftIsNeverSeen() throws {
        try pair.leader.open().abort(.cancelled)
        pair.settle()
        #expect(pair.follower.accepted.isEmpty)
    }

    @Test func sendingPausesWhileNothingIsAcknowledged() throws {
        let channel = try pair.leader.open()
        pair.settle()
        for _ in 0..<1500 {
            channel.write([1])
            pair.step(link.leader)
        }
        #expect(channel.framedBytes <= 1024)
        pair.settle()
        #expect(pair.follower.accepted.first?.incoming.count == 1500)
    }

    @Test func anUnknownKindIsAborted() throws {
        pair.inject([.numbered(.open(2, kind: 999, header: [])), .numbered(.data(2, [1]))], at: link.leader)
        #expect(try frames(waitingAt: link.follower) == [.abort(2, .unsupported)])
    }

    @Test func oneChannelTooManyIsBusy() throws {
        let channels = try (0...1024).map { _ in try pair.leader.open() }
        pair.settle()
        #expect(channels.compactMap(\.failure) == [.busy] && channels.last?.failure == .busy)
    }

    @Test func anAbortedChannelHoldsNothingOfThePeers() throws {
        pair.inject([.numbered(.open(2, kind: 1, header: [1])), .numbered(.data(2, [2]))], at: link.leader)
        let channel = try #require(pair.leader.accepted.first)
        channel.abort(.cancelled)
        #expect(channel.header.isEmpty && channel.incoming.isEmpty)
    }
}
