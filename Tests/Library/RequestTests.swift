import Foundation
import PeerClient
import Testing

struct RequestTests {
    struct Refusal: Error {}

    /// Returns once bob answers. The handler is spared `ping`.
    func respond(
        allowingGuests: Bool = false,
        with handler: @escaping @Sendable (PeerRequest) async throws -> PeerReply
    ) async throws -> Task<Void, any Error> {
        let (readiness, ready) = AsyncStream<Void>.makeStream()
        let task = Task {
            try await bob.respond(
                to: "*", allowingGuests: allowingGuests, onReady: { ready.yield() },
                with: { $0.topic == "ping" ? PeerReply() : try await handler($0) })
        }
        try await readiness.next()
        return task
    }

    @Test func aGuestIsAnsweredOnlyIfAllowedAndToldNoError() async throws {
        try await bob.call("peer.untrust", ["peer": "alice"])
        let strict = try await respond { _ in PeerReply() }
        #expect(await failure { _ = try await alice.request("a", from: "bob") }?.code == .notTrusted)
        let open = try await respond(allowingGuests: true) { _ in throw Refusal() }
        #expect(try await alice.request("a", from: "bob") == PeerReply(exitStatus: 1))
        for responder in [strict, open] { responder.cancel() }
    }

    @Test func handlersThatIgnoreCancellationDoNotPileUp() async throws {
        let (starts, start) = AsyncStream<Void>.makeStream()
        let hold = Task { try? await Task.sleep(for: .seconds(600)) }
        let responder = try await respond { _ in
            start.yield()
            await hold.value
            return PeerReply()
        }
        defer { responder.cancel() }
        for _ in 0..<32 {
            let asker = Task { try await alice.request("deaf", from: "bob") }
            try await starts.next()
            asker.cancel()
        }
        try await eventually { try await alice.request("ping", from: "bob").exitStatus == 75 }
        hold.cancel()
        try await eventually { try await alice.request("ping", from: "bob").exitStatus == 0 }
    }

    @Test func aRequestGetsItsReply() async throws {
        let responder = try await respond { request in
            switch request.topic {
            case "sum": try PeerReply(json: request.decode([Int].self).reduce(0, +))
            case "who": PeerReply(request.sender.name + (request.text ?? ""), exitStatus: 7)
            case "huge": PeerReply(Data(count: 17 << 20))
            default: throw Refusal()
            }
        }
        #expect(
            try await alice.request("sum", json: [1, 2], from: "bob").decode() == 3)
        #expect(
            try await alice.request("who", body: "!", from: "bob")
                == PeerReply("alice!", exitStatus: 7))
        let refusal = await failure { _ = try await alice.request("other", from: "bob").decode(Int.self) }
        #expect(refusal?.code == .requestFailed && refusal?.message.hasSuffix("1: Refusal()") == true)
        #expect(try await alice.request("huge", from: "bob").exitStatus == 125)

        responder.cancel()
        try await responder.value
        try await eventually {
            await failure { _ = try await alice.request("ping", from: "bob") }?.code == .noListener
        }
    }

    @Test func errorOutputComesBesideTheBody() async throws {
        let responder = try await respond { PeerReply(exitStatus: 3, errorOutput: $0.body) }
        defer { responder.cancel() }
        let reply = try await alice.request("a", body: "no such motor", from: "bob")
        #expect(reply == PeerReply(exitStatus: 3, errorOutput: "no such motor"))
        #expect(await failure { _ = try reply.decode(Int.self) }?.message.hasSuffix("no such motor") == true)
        let long = noise(100_000)
        #expect(try await alice.request("a", body: long, from: "bob").errorOutput == long.suffix(64 << 10))
    }

    @Test func aResponderServesOnlyThePeersThatItNames() async throws {
        let (readiness, ready) = AsyncStream<Void>.makeStream()
        let responders = ["own": "alice", "other": String(repeating: "a", count: 52)].map { topic, peer in
            Task {
                try await bob.respond(
                    to: topic, from: [peer], onReady: { ready.yield() }, with: { _ in PeerReply() })
            }
        }
        for _ in responders { try await readiness.next() }
        #expect(try await alice.request("own", from: "bob") == PeerReply())
        #expect(await failure { _ = try await alice.request("other", from: "bob") }?.code == .declined)
        for responder in responders { responder.cancel() }
    }

    @Test func eachOfSeveralHasItsOwnAnswer() async throws {
        let responder = try await respond { PeerReply($0.body) }
        defer { responder.cancel() }
        let answers = try await alice.request(
            "echo", body: noise(5), fromEach: .peers(["nobody", "bob"]), timeout: .seconds(2))
        #expect(answers.map(\.peerName) == ["bob", "nobody"])
        #expect(answers.first?.result == .success(PeerReply(noise(5))))
        #expect(await failure { _ = try answers.last?.result.get() }?.code == .peerNotFound)
        #expect(await failure { _ = try await alice.request("*", fromEach: .all) }?.code == .invalidParams)
    }

    @Test func aSlowHandlerDelaysNoOtherAndIsCancelledWithItsAsker() async throws {
        let (steps, step) = AsyncStream<String>.makeStream()
        let responder = try await respond { _ in
            step.yield("started")
            defer { step.yield(Task.isCancelled ? "cancelled" : "slept") }
            try await Task.sleep(for: .seconds(600))
            return PeerReply()
        }
        let asker = Task {
            await failure { _ = try await alice.request("slow", from: "bob", timeout: .seconds(600)) }
        }
        #expect(try await steps.next() == "started")
        #expect(try await alice.request("ping", from: "bob") == PeerReply())
        asker.cancel()
        #expect(await asker.value?.code == .taskCancelled)
        #expect(try await steps.next() == "cancelled")

        async let orphan = failure { _ = try await alice.request("slow", from: "bob") }
        #expect(try await steps.next() == "started")
        responder.cancel()
        #expect(await orphan?.code == .peerUnreachable)
        #expect(try await steps.next() == "cancelled")
    }
}
