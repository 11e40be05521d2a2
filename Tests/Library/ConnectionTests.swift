import Foundation
import PeerClient
import Testing

struct ConnectionTests {
    @Test func aMissingDaemonIsNamedWithItsPath() async {
        let error = await failure { try await PeerClient(socketPath: here + "/none").send("hi", to: "bob") }
        #expect(error?.code == .noDaemon)
        #expect(error?.localizedDescription.contains(here + "/none") == true)
    }

    @Test func theDefaultSocketIsTheFirstThatAnswers() async throws {
        setenv("PEERD_SOCKET", here + "/none", 1)
        let client = PeerClient()
        #expect(await failure { _ = try await client.status() }?.code == .noDaemon)
        for daemon in [alice, bob] {
            setenv("PEERD_SOCKET", daemon.socketPath, 1)
            #expect(try await client.status().name == "alice")
        }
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

    @Test func moreCallsThanDescriptorsFailOnlyTheSurplus() async throws {
        let messages = try await bob.messages()
        async let message = messages.next()
        var limit = rlimit(rlim_cur: 200, rlim_max: 200)
        try #require(setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit) == 0)
        let codes = await withTaskGroup(of: PeerError.Code?.self) { group in
            for _ in 0..<250 { group.addTask { await failure { try await alice.wait(for: "carol") }?.code } }
            let first = await group.next() ?? nil
            group.cancelAll()
            return await group.reduce(into: [first]) { $0.append($1) }
        }
        #expect(Set(codes) == [.systemError, .taskCancelled])
        // Counting takes a descriptor too.
        try await eventually { (try? openSockets()) == 1 }
        try await alice.send("still here", to: "bob")
        #expect(try await message.text == "still here")
    }

    @Test func aCancelledSendDoesNotHideARestart() async throws {
        try await alice.send("first", to: "bob")
        let messages = try await bob.messages()
        // Each waits a while for the name that fits nobody, after bob has his copy.
        let sends = [Duration.seconds(1), .seconds(2)].map { timeout in
            Task { await failure { try await alice.send("x", to: ["bob", "nobody"], timeout: timeout) } }
        }
        for _ in sends { _ = try await messages.next() }
        sends[1].cancel()
        _ = await sends[0].value
        arrange("restart alice")
        try await alice.send("last", to: "bob")
        #expect(try await bob.inbox().last?.text == "last")
    }

    @Test func whatANewerOrBrokenDaemonSaysIsKeptOrAnError() async throws {
        let lines = """
            {"id":1,"result":{"new":1}}
            {"method":"event","params":{"type":"weather","sky":"blue"}}
            {"method":"event","params":{"type":"gap","missed":2,"first_seq":9,"last_seq":1}}
            {"method":"event","params":{"type":"message","body":7}}

            """
        try Data(lines.utf8).write(to: URL(filePath: here + "/lines"))
        arrange("imitate alice")
        let events = try await PeerClient(socketPath: here + "/imitation").events()
        #expect(
            try await events.next()
                == .other(type: "weather", json: Data(#"{"type":"weather","sky":"blue"}"#.utf8)))
        #expect(try await events.next { if case .gap(let gap) = $0 { gap } else { nil } }.seqs == nil)
        #expect(await failure { _ = try await events.next() }?.code == .protocolError)
    }

    @Test func pagesOfFilesThatGoInACircleAreAnError() async {
        arrange("circle alice")
        let client = PeerClient(socketPath: here + "/imitation")
        #expect(await failure { _ = try await client.receivedFiles() }?.code == .protocolError)
    }

    @Test func anyMethodCanBeCalled() async throws {
        try await alice.call("daemon.rename", ["name": "alicia"])
        #expect(try await alice.result(of: "daemon.status")["name"] as? String == "alicia")
        #expect(await failure { try await alice.call("daemon.nothing") }?.code == .methodNotFound)
        try await alice.call("peer.wait", ["peer": "bob", "timeout": 20])
        #expect(
            await failure { try await alice.call("file.send", ["to": "bob", "name": "a"]) }?.code
                == .invalidParams)
    }
}
