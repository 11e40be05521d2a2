import Foundation
import PeerClient
import Testing

struct StreamTests {
    func connect() async throws -> (opened: PeerStream, accepted: PeerStream) {
        let listener = try await bob.incomingStreams("pipe")
        async let opened = alice.openStream("pipe", to: "bob")
        let accepted = try await listener.next().accept()
        await listener.close()
        return (try await opened, accepted)
    }

    @Test func moreThanAnyBufferHoldsIsEchoed() async throws {
        let ((opened, accepted), data) = (try await connect(), noise(20 << 20))
        #expect(try await opened.peerID == bob.status().id)
        let echo = Task {
            for try await piece in accepted { try await accepted.write(piece) }
            try await accepted.finish()
        }
        async let echoed = opened.reduce(into: Data()) { $0 += $1 }
        try await opened.write(data.dropFirst())
        try await opened.finishWriting()
        #expect(try await echoed == data.dropFirst())
        try await opened.finish()
        try await echo.value
        #expect(await failure { try await opened.write(data) }?.code == .closed)
    }

    @Test func anOpenerLearnsWhyItIsTurnedAway() async throws {
        #expect(await failure { _ = try await alice.openStream("pipe", to: "bob") }?.code == .noListener)
        let listener = try await bob.incomingStreams("pipe")
        async let declined = failure { _ = try await alice.openStream("pipe", to: "bob") }
        let incoming = try await listener.next()
        #expect(incoming.sender.name == "alice" && incoming.sender.isTrusted)
        try await incoming.decline()
        #expect(await declined?.code == .declined)
        await listener.close()
    }

    @Test func aNameIsFreeOnceItsListenerHasClosed() async throws {
        for _ in 0..<300 {
            let listener = try await bob.incomingStreams("pipe")
            async let count = listener.reduce(0) { count, _ in count + 1 }
            await Task.yield()
            await listener.close()
            #expect(try await count == 0)
        }
    }

    @Test func anAbortIsNoCleanEnd() async throws {
        let (opened, accepted) = try await connect()
        async let reading = failure { _ = try await opened.read() }
        await opened.abort()
        #expect(await reading?.code == .closed)
        #expect(await failure { for try await _ in accepted {} }?.code == .streamBroken)
        #expect(await failure { try await accepted.finish() }?.code == .streamBroken)
    }

    @Test func allThatCameBeforeAFailureIsRead() async throws {
        let ((opened, accepted), data) = (try await connect(), noise(3 << 20))
        let writer = Task {
            try await opened.write(data)
            try await opened.finishInFailure()
        }
        var received = Data()
        #expect(
            await failure { for try await piece in accepted { received += piece } }?.code == .streamBroken)
        #expect(received == data)
        try await writer.value
    }

    @Test func aListenerServesOnlyThePeersThatItNames() async throws {
        let other = try await bob.incomingStreams("other", from: [String(repeating: "a", count: 52)])
        #expect(await failure { _ = try await alice.openStream("other", to: "bob") }?.code == .declined)
        let own = try await bob.incomingStreams("own", from: ["alice"])
        async let opened = alice.openStream("own", to: "bob")
        let accepted = try await own.next().accept()
        for stream in [try await opened, accepted] { await stream.abort() }
        for listener in [other, own] { await listener.close() }
    }

    @Test func droppingAStreamIsNoCleanEnd() async throws {
        let accepted = try await connect().accepted
        #expect(await failure { for try await _ in accepted {} }?.code == .streamBroken)
    }

    @Test func aDeadDaemonIsNoCleanEnd() async throws {
        let (opened, accepted) = try await connect()
        arrange("kill alice")
        #expect(await failure { _ = try await opened.read() }?.code == .noDaemon)
        await accepted.abort()
    }

    @Test func unreadBytesAreNotConfirmed() async throws {
        let (opened, accepted) = try await connect()
        try await opened.write(noise(10))
        async let sending = failure { try await opened.finish() }
        #expect(await failure { try await accepted.finish() }?.code == .streamBroken)
        #expect(await sending?.code == .streamBroken)
    }

    @Test func aCancelledReadLosesNothingButACancelledWriteBreaksIt() async throws {
        let (opened, accepted) = try await connect()
        var received = Data()
        for number in UInt8(0)..<100 {
            let reader = Task { try? await accepted.read() }
            try await opened.write(Data([number]))
            reader.cancel()
            received += await reader.value ?? Data()
        }
        while received.count < 100 { received += try #require(await accepted.read()) }
        #expect(received == Data(0..<100))

        let writer = Task { await failure { try await opened.write(noise(32 << 20)) } }
        let piece = try #require(await accepted.read())
        #expect(piece == noise(piece.count))
        #expect(await failure { try await opened.write(piece) }?.code == .busy)
        writer.cancel()
        #expect(await writer.value?.code == .taskCancelled)
        #expect(await failure { for try await _ in accepted {} }?.code == .streamBroken)
    }
}
