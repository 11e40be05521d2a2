import Foundation
import PeerClient
import Testing

struct MessageTests {
    struct Pose: Codable, Equatable {
        let x: Double
        let label: String
    }

    @Test func textBytesAndValuesArriveAsTheyWereSent() async throws {
        let (messages, pose) = (try await bob.messages(), Pose(x: -1.5, label: "ü\u{1B}"))
        let receipt = try await alice.send("héllo\n", to: "bob", topic: "chat")
        try await alice.send(json: pose, to: alice.wait(for: "bob"), delivery: .live)
        #expect(receipt.outcomes.map(\.status) == [.delivered])

        let first = try await messages.next()
        #expect(first.id == receipt.id && first.seq == 1 && first.text == "héllo\n" && first.topic == "chat")
        #expect(try await first.sender.id == alice.status().id && first.sender.isTrusted)
        #expect(abs(first.time.timeIntervalSinceNow) < 600 && first.file == nil)
        #expect(await failure { _ = try first.decode(Pose.self) }?.code == .undecodable)
        let second = try await messages.next()
        #expect(try second.decode() == pose && second.delivery == .live && second.seq == nil)

        let largest = noise(16 << 20)
        try await alice.send(largest, to: .all)
        let third = try await messages.next()
        #expect(third.delivery == .stored && third.text == nil && third.body == largest)
    }

    @Test func eachDeliveryHasItsOutcome() async throws {
        #expect(await failure { try await alice.send("x", to: "bob", delivery: .live) }?.code == .noListener)
        #expect(try await alice.send("x", to: "bob", delivery: .unreliable).outcomes.map(\.status) == [.sent])
        let queued = try await alice.send("later", to: "bob", delivery: .queued(ttl: .seconds(60)))
        #expect(queued.outcomes.map(\.status) == [.queued])
        try await eventually { try await bob.inbox().map(\.text) == ["later"] }
        for _ in 1...2 { try await alice.send("once", to: "bob", key: "k") }
        #expect(try await bob.inbox(after: 1).map(\.text) == ["once"])
    }

    @Test func aPartialFailureTellsEveryOutcome() async throws {
        let error = await failure {
            try await alice.send("x", to: ["bob", "bbo"], timeout: .seconds(1))
        }
        #expect(error?.code == .peerNotFound)
        #expect(error?.outcomes.map(\.status) == [.delivered, .notSent])
        #expect(error?.outcomes.map(\.error?.code) == [nil, .peerNotFound])
    }

    @Test func groupsAndTrustChooseTheRecipients() async throws {
        try await bob.join("robots")
        try await alice.send("x", to: .group("robots").trustedOnly)
        try await alice.call("peer.untrust", ["peer": "bob"])
        #expect(
            await failure { try await alice.send("y", to: .peers(["bob"]).trustedOnly) }?.code == .notTrusted)
        #expect(try await bob.inbox().map(\.text) == ["x"])

        let trusted = try await alice.messages(trustedOnly: true)
        try await bob.send("as a guest", to: "alice")
        try await alice.trust(bob.status().id)
        try await bob.send("as a friend", to: "alice")
        #expect(try await trusted.next().text == "as a friend")
    }

    @Test func badArgumentsFailOnlyTheirOwnCall() async throws {
        let messages = try await bob.messages()
        let hasty = Task { try await alice.send("good", to: .peers(["bob", "nobody"])) }
        #expect(try await messages.next().text == "good")
        let codes = await [
            failure { try await alice.send(Data(count: 16 << 20 + 1), to: "bob") },
            failure { try await alice.send("x", to: "bob", topic: String(repeating: "t", count: 25 << 20)) },
            failure { try await alice.send("x", to: .peers(Array(repeating: "bob", count: 70_000))) },
            failure { try await alice.send("x", to: .peers([])) },
            failure { try await alice.send("x", to: "bob", timeout: .seconds(Int.max)) },
            failure { try await alice.send(json: Double.nan, to: "bob") },
        ].map(\.?.code)
        #expect(
            codes == [.tooLarge, .tooLarge, .invalidParams, .invalidParams, .invalidParams, .invalidParams])
        #expect(
            await failure { _ = try await hasty.value }?.outcomes.map(\.status) == [.delivered, .notSent])
    }

    @Test func thousandsOfTasksShareOneConnection() async throws {
        try await withThrowingDiscardingTaskGroup { group in
            for number in 0..<3000 { group.addTask { try await alice.send(json: number, to: "bob") } }
        }
        #expect(try openSockets() == 1)
        #expect(try await bob.inbox(limit: 5000).map { try $0.decode(Int.self) }.sorted() == Array(0..<3000))
    }

    @Test func cancellingOneSendLeavesTheOthers() async throws {
        arrange("freeze bob")
        let sends = ["a", "b"].map { text in Task { await failure { try await alice.send(text, to: "bob") } }
        }
        try await eventually { try openSockets() == 1 }
        sends[0].cancel()
        #expect(await sends[0].value?.code == .taskCancelled)
        arrange("thaw bob")
        #expect(await sends[1].value == nil)
        #expect(try await bob.inbox().contains { $0.text == "b" })
    }

    @Test func sendsToAFrozenPeerHoldUpNoOthers() async throws {
        arrange("freeze bob")
        let large = String(repeating: "x", count: 9 << 20)
        let stuck = (0..<2).map { _ in Task { try await alice.send(large, to: "bob", timeout: .seconds(600)) }
        }
        try await eventually { try openSockets() == 2 }
        // No time at all must not mean the default.
        #expect(await failure { try await alice.send("x", to: "bob", timeout: .zero) }?.code == .timeout)
        arrange("thaw bob")
        for send in stuck { #expect(try await send.value.outcomes.map(\.status) == [.delivered]) }
        try await eventually { try openSockets() == 1 }
    }

    @Test func theInboxIsReadAcrossPages() async throws {
        for topic in ["a/1", "b", "a/2", "a/3"] {
            try await alice.send(String(repeating: "x", count: 2 << 20), to: "bob", topic: topic)
        }
        #expect(try await bob.inbox(topics: ["a/*"], from: "alice").map(\.seq) == [1, 3, 4])
        #expect(try await bob.inbox(after: 1, limit: 2).map(\.seq) == [2, 3])
        #expect(try await bob.messages(topics: ["a/*"], startingAt: .after(1)).next().seq == 3)
    }

    @Test func aCursorRepeatsWhatWasNotAcknowledged() async throws {
        for text in ["one", "two"] { try await alice.send(text, to: "bob") }
        let messages = try await bob.messages(startingAt: .cursor("reader"))
        try await bob.acknowledge(messages.next(), cursor: "reader")
        #expect(try await messages.next().text == "two")
        arrange("restart bob")
        #expect(try await bob.messages(startingAt: .cursor("reader")).next().text == "two")
        try await bob.deleteCursor("reader")
        #expect(try await bob.messages(startingAt: .cursor("reader")).next().text == "one")
    }

    @Test func aSequenceEndsWhenCancelledClosedOrDropped() async throws {
        @Sendable func count(_ messages: PeerSequence<PeerMessage>) async throws -> Int {
            try await messages.reduce(0) { count, _ in count + 1 }
        }
        let (cancelled, closed) = (
            try await bob.messages(topics: ["a"]), try await bob.messages(topics: ["b"])
        )
        let readers = [Task { try await count(cancelled) }, Task { try await count(closed) }]
        defer { withExtendedLifetime(cancelled) {} }
        // Each send returns once the daemon has written it to its reader.
        for topic in ["a", "b"] { try await alice.send("x", to: "bob", topic: topic, delivery: .live) }
        readers[0].cancel()
        await closed.close()
        for reader in readers { #expect(try await reader.value <= 1) }
        _ = try await bob.messages(topics: ["c"])
        for topic in ["a", "b", "c"] {
            try await eventually {
                await failure { try await alice.send("x", to: "bob", topic: topic, delivery: .live) }?.code
                    == .noListener
            }
        }
    }

    @Test func anUnreadSequenceHoldsLittleAndTellsOfTheGap() async throws {
        let (gaps, report) = AsyncStream<PeerGap>.makeStream()
        let messages = try await bob.messages { report.yield($0) }
        // The daemon passes over a reader only if that has left its socket full.
        let (body, total) = (String(repeating: "x", count: 64 << 10), 100)
        for _ in 0..<total {
            try await alice.send(body, to: "bob", delivery: .unreliable)
            _ = try await alice.ping("bob")
        }
        let reader = Task { try await messages.reduce(0) { count, _ in count + 1 } }
        let missed = try await gaps.next().missed
        reader.cancel()
        #expect(try await reader.value < total / 2)
        #expect(missed > 0)
    }
}
