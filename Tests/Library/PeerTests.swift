import Foundation
import PeerClient
import Testing

struct PeerTests {
    @Test func aPeerIsListedWithWhatItTells() async throws {
        let events = try await alice.events(types: ["peer.*"])
        #expect(
            try await events.next { if case .peerFound(let peer) = $0 { peer.name } else { nil } } == "bob")
        try await bob.setInfo(["role": "camera"])
        try await bob.join("robots")
        let peer = try await events.next {
            if case .peerChanged(let peer) = $0, !peer.info.isEmpty, !peer.groups.isEmpty {
                peer
            } else {
                nil
            }
        }
        #expect(try await peer.id == bob.status().id)
        #expect(peer.info == ["role": "camera"] && peer.groups == ["robots"])
        #expect(peer.state == .connected && peer.isTrusted && !peer.isBlocked && peer.path == "direct")
        #expect(try await alice.peers().map(\.id) == [peer.id])
        #expect(try await alice.wait(for: "bob").id == peer.id)
        #expect(try await alice.wait(forPeerCount: 1).count == 1)
        #expect(try await alice.ping("bob") > .zero)
    }

    @Test func switchesAndGroupsShowInTheStatus() async throws {
        try await alice.setAdvertising(false)
        try await alice.join("one")
        try await alice.join("two")
        try await alice.leave("one")
        let status = try await alice.status()
        #expect(!status.isAdvertising && status.isBrowsing && status.groups == ["two"])
        try await alice.setBrowsing(false)
        #expect(try await !alice.status().isBrowsing)
    }

    @Test func aPeerIsDisconnectedAndMetAgain() async throws {
        let (address, events) = (
            try #require(await alice.peers().first?.addresses.first), try await alice.events()
        )
        try await alice.disconnect("bob")
        _ = try await events.next {
            if case .peerStateChanged(let peer) = $0, peer.state == .disconnected { peer } else { nil }
        }
        #expect(try await alice.connect(to: address).state == .connected)
    }

    @Test func anInvitationIsWithdrawnDeclinedOrAccepted() async throws {
        try await bob.call("peer.forget", ["peer": "alice"])
        arrange("ask bob")
        let events = try await bob.events(types: ["invitation*"])
        func invitation() async throws -> PeerInvitation {
            try await events.next { if case .invitation(let invitation) = $0 { invitation } else { nil } }
        }

        let withdrawn = Task { await failure { try await alice.invite("bob", context: noise(9)) } }
        let first = try await invitation()
        #expect(first.senderName == "alice" && first.context == noise(9) && first.isPending)
        withdrawn.cancel()
        let end = try await events.next { if case .invitationEnded(let end) = $0 { end } else { nil } }
        #expect(end.id == first.id && end.outcome == "withdrawn")

        async let declined = failure { try await alice.invite("bob") }
        try await bob.decline(invitation().id)
        #expect(await declined?.code == .declined)

        async let accepted = alice.invite("bob")
        try await bob.accept(invitation().id)
        #expect(try await accepted.state == .connected)
        try await bob.trust(first.senderID)
        #expect(try await bob.peers().map(\.isTrusted) == [true])
    }

    @Test func pairingTrustsOnlyIfBothConfirm() async throws {
        try await bob.call("peer.untrust", ["peer": "alice"])
        let (events, (codes, show)) = (
            try await bob.events(types: ["pairing"]), AsyncStream<String>.makeStream()
        )
        for isSame in [false, true] {
            async let first = failure {
                try await alice.pair(with: "bob") {
                    show.yield($0)
                    return true
                }
            }
            let id = try await events.next { if case .pairing(let id, "alice") = $0 { id } else { nil } }
            let second = await failure {
                try await bob.pair(with: id) { code in (try? await codes.next()) == code && isSame }
            }
            #expect(await [first?.code, second?.code] == (isSame ? [nil, nil] : [.declined, .declined]))
            #expect(try await bob.peers().map(\.isTrusted) == [isSame])
        }
    }
}
