import Foundation
import PeerClient
import Testing

struct ValueTests {
    @Test func aValueIsSetFollowedAndUnset() async throws {
        let changes = try await bob.valueChanges(["robots/*/pose"])
        let batteries = try await bob.valueChanges(["robots/*/battery"])
        try await alice.set("robots/1/battery", to: "87%")
        guard case .set = try await batteries.next() else { throw SequenceEnded() }
        let version = try await alice.set("robots/1/pose", json: [1, 2])

        guard case .set(let value) = try await changes.next() else { throw SequenceEnded() }
        let numbers: [Int] = try value.decode()
        #expect(numbers == [1, 2] && value.version == version && !value.isHeld)
        #expect(value.key == "robots/1/pose" && value.writer.name == "alice")
        #expect(try await bob.get("robots/1/battery", from: "alice")?.text == "87%")
        #expect(try await bob.values().map(\.key) == ["robots/1/battery", "robots/1/pose"])

        try await alice.unset("robots/1/pose")
        guard case .gone(let gone) = try await changes.next() else { throw SequenceEnded() }
        #expect(gone.key == "robots/1/pose")
        #expect(try await bob.get("robots/1/pose") == nil)
        #expect(await failure { try await alice.set("large", to: noise(65_537)) }?.code == .tooLarge)
        #expect(await failure { _ = try await alice.get("robots/*") }?.code == .invalidParams)
    }

    @Test func aHeldValueLastsAsLongAsItsHold() async throws {
        var hold: PeerHold? = try await alice.hold("alive", as: "starting")
        try await hold?.update("ready")
        try await eventually { try await bob.get("alive")?.text == "ready" }
        #expect(try await bob.get("alive")?.isHeld == true)
        hold = nil
        try await eventually { try await bob.get("alive") == nil }

        let another = try await alice.hold("alive", as: "again")
        arrange("restart alice")
        #expect(await failure { try await another.wait() }?.code == .noDaemon)
    }

    @Test func aPublishedMessageGoesToWhoeverListens() async throws {
        #expect(try await alice.publish("unheard", topic: "sensors/door/temp").outcomes.isEmpty)
        let messages = try await bob.messages(topics: ["sensors/*/temp"])
        try await eventually {
            try await alice.publish(json: 21.5, topic: "sensors/door/temp").outcomes.map(\.peerName) == [
                "bob"
            ]
        }
        let message = try await messages.next()
        #expect(try message.decode() == 21.5 && message.delivery == .live)
    }
}
