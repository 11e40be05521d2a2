import Foundation
import PeerClient
import Testing

struct ConnectionTests {
    @Test func aMissingDaemonIsNamedWithItsPath() async {
        let error = await failure { try await PeerClient(socketPath: here + "/none").send("hi", to: "bob") }
        #expect(error?.code == .noDaemon)
        #expect(error?.localizedDescription.contains(here + "/none") == true)
    }

    @Test func theSocketComesFromTheEnvironment() async throws {
        #expect(try await PeerClient().status().name == "alice")
    }

    @Test func aClientOutlivesItsDaemonButASubscriptionSaysSo() async throws {
        try await alice.send("one", to: "bob")
        let events = try await alice.events(types: ["message"])
        arrange("restart alice")
        try await alice.send("two", to: "bob")
        #expect(try await bob.inbox().map(\.text) == ["one", "two"])
        #expect(await failure { _ = try await events.next() }?.code == .noDaemon)
    }

    @Test func aFrozenDaemonIsATimeout() async throws {
        let hasty = PeerClient(socketPath: alice.socketPath, patience: .seconds(2))
        let events = try await hasty.events(types: ["message"])
        let listener = try await bob.incomingStreams("idle")
        async let opened = hasty.openStream("idle", to: "bob")
        let (accepted, stream) = (try await listener.next().accept(), try await opened)
        arrange("freeze alice")
        async let sending = failure { try await hasty.send(noise(1 << 20), to: "bob") }
        async let reading = failure { _ = try await stream.read() }
        #expect(await failure { _ = try await events.next() }?.code == .timeout)
        #expect(await [sending?.code, reading?.code] == [.timeout, .timeout])
        await accepted.abort()
    }

    @Test func aSilentDaemonThatIsAliveIsWaitedFor() async {
        let hasty = PeerClient(socketPath: alice.socketPath, patience: .seconds(2))
        let error = await failure { try await hasty.wait(for: "carol", timeout: .seconds(5)) }
        #expect(error?.code == .timeout)
        #expect(error?.message.contains("carol") == true)
    }

    @Test func cancellingEndsAWaitAndLeavesNothingOpen() async throws {
        let waits = (0..<50).map { _ in Task { await failure { try await alice.wait(for: "carol") } } }
        try await eventually { try openSockets() == 50 }
        for wait in waits { wait.cancel() }
        for wait in waits { #expect(await wait.value?.code == .taskCancelled) }
        try await eventually { try openSockets() == 0 }
    }

    @Test func anyMethodCanBeCalled() async throws {
        try await alice.call("daemon.rename", ["name": "alicia"])
        #expect(try await alice.result(of: "daemon.status")["name"] as? String == "alicia")
        #expect(await failure { try await alice.call("daemon.nothing") }?.code == .methodNotFound)
        #expect(await failure { try await alice.call("daemon.id", [1]) }?.code == .invalidParams)
    }
}
