import Foundation
import PeerClient
import Testing

struct RequestTests {
    struct Refusal: Error {}

    /// Returns once bob answers `ping`, which the handler is spared.
    func respond(with handler: @escaping @Sendable (PeerRequest) async throws -> PeerReply) async throws
        -> Task<Void, any Error>
    {
        let task = Task {
            try await bob.respond(to: "*") { $0.topic == "ping" ? PeerReply() : try await handler($0) }
        }
        try await eventually { await failure { _ = try await alice.request("ping", from: "bob") } == nil }
        return task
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
            try await alice.request("sum", body: JSONEncoder().encode([1, 2]), from: "bob").decode() == 3)
        #expect(
            try await alice.request("who", body: Data("!".utf8), from: "bob")
                == PeerReply("alice!", exitStatus: 7))
        #expect(try await alice.request("other", from: "bob") == PeerReply("Refusal()", exitStatus: 1))
        #expect(try await alice.request("huge", from: "bob").exitStatus == 125)

        responder.cancel()
        try await responder.value
        try await eventually {
            await failure { _ = try await alice.request("ping", from: "bob") }?.code == .noListener
        }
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
