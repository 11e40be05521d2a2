import Foundation
import PeerClient
import Testing

struct FleetTests {
    @Test func aMachineJoinsIsGivenRolesAndIsRemoved() async throws {
        #expect(await failure { _ = try await alice.fleet.members() }?.code == .noFleet)
        try await alice.fleet.create("shops")
        let spent = try await alice.fleet.makeToken()
        try await alice.fleet.withdrawToken(String(spent.prefix(8)))
        #expect(await failure { try await bob.fleet.join(token: spent) }?.code == .tokenWithdrawn)
        #expect(
            try await bob.fleet.join(token: alice.fleet.makeToken(roles: ["kiosk"], ttl: .seconds(60)))
                == "bob")

        #expect(try await alice.send("hello", to: .role("kiosk")).outcomes.map(\.peerName) == ["bob"])
        #expect(try await alice.peers().map(\.roles) == [["kiosk"]])
        #expect(try await alice.allows("bob", to: "send", on: "report"))
        try await alice.fleet.setRules("Allow=role:admin all *\n")
        #expect(await failure { try await bob.send("hello", to: "alice") }?.code == .notAllowed)
        #expect(await failure { try await bob.fleet.remove("alice") }?.code == .noSigningKey)

        try await alice.fleet.setRoles(of: "bob", to: ["till"])
        try await alice.fleet.rename("bob", to: "robert")
        #expect(
            try await alice.fleet.members().map { [$0.name] + $0.roles } == [
                ["alice", "admin"], ["robert", "till"],
            ])
        try await alice.fleet.remove("robert")
        #expect(try await alice.fleet.members().map(\.isRemoved) == [false, true])
    }

    @Test func aSecondAdministratorServesOnlyItsRole() async throws {
        try await alice.fleet.create("shops")
        try await bob.fleet.importKey(alice.fleet.exportKey())
        try await eventually { try await bob.fleet.rules() == alice.fleet.rules() }
        let forTills = try await bob.incomingStreams("pipe", role: "till")
        let responding = Task { try await bob.respond(to: "ask", role: "admin") { _ in PeerReply("yes") } }
        defer { responding.cancel() }

        try await eventually { (try? await alice.request("ask", from: "bob").text) == "yes" }
        #expect(await failure { _ = try await alice.openStream("pipe", to: "bob") }?.code == .declined)
        withExtendedLifetime(forTills) {}
        #expect(await failure { try await bob.fleet.leave() }?.code == .declined)
        try await bob.fleet.leave(discardingKey: true)
    }
}
