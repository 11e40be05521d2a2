import Model
import Settings
import Store
import Testing

@testable import Mesh

struct PolicyTests {
    private static let id = PeerID(bytes: Array(repeating: 1, count: 32))!
    private static let other = PeerID(bytes: Array(repeating: 2, count: 32))!
    private static let key = MeshKey(bytes: Array(repeating: 3, count: 32))

    private func policy(_ change: (inout Settings) -> Void = { _ in }) -> Policy {
        var settings = Settings.standard
        change(&settings)
        return Policy(settings)
    }

    @Test func aBlockOutweighsTrustAndOnlyThePresentKeyCounts() {
        let withKey = policy { $0.meshKeys = [Self.key] }
        var record = KnownPeer(id: Self.id)
        #expect(withKey.standing(of: record) == .guest)
        record.meshKey = Self.key.fingerprint
        #expect(withKey.standing(of: record) == .trusted)
        #expect(withKey.standing(of: record, onLinkThatProvesMeshKey: false) == .guest)
        #expect(policy().standing(of: record) == .guest)
        record.isTrusted = true
        #expect(policy().standing(of: record) == .trusted)
        record.isBlocked = true
        #expect(withKey.standing(of: record) == .blocked)
        #expect(withKey.standing(of: record, onLinkThatProvesMeshKey: true) == .blocked)
    }

    @Test func eachStandingMayDoWhatItShould() {
        let no = Policy.Decision.refused(.notTrusted)
        let rows: [(action: Policy.Action, trusted: Policy.Decision, guest: Policy.Decision)] = [
            (.sendFile, .allowed, .ask),
            (.relay, .allowed, no),
            (.learnDiskErrors, .allowed, no),
            (.call(Audience(allowsGuests: false, peers: nil)), .allowed, no),
            (.call(Audience(allowsGuests: true, peers: nil)), .allowed, .allowed),
            (.call(Audience(allowsGuests: false, peers: [Self.id])), .allowed, no),
            (
                .call(Audience(allowsGuests: true, peers: [Self.other])), .refused(.declined),
                .refused(.declined)
            ),
        ]
        for (action, trusted, guest) in rows {
            let decisions = [Standing.trusted, .guest, .blocked].map {
                policy().decide(action, by: Subject(id: Self.id, standing: $0))
            }
            #expect(decisions == [trusted, guest, no], "\(action)")
        }
    }

    @Test func aGuestIsLetInOnlyAsAdmitSays() {
        let rows: [(admit: Settings.Admit, interest: UserInterest, objection: PeerError.Name?)] = [
            (.anyone, UserInterest(), nil),
            (.ask, UserInterest(), .invitationRequired),
            (.ask, UserInterest(isSending: true), nil),
            (.trusted, UserInterest(), .notTrusted),
            (.trusted, UserInterest(isSending: true), .notTrusted),
            (.trusted, UserInterest(isInviting: true), nil),
            (.trusted, UserInterest(isPairing: true), nil),
            (.trusted, UserInterest(wasAdmitted: true), nil),
        ]
        for (admit, interest, objection) in rows {
            let objections = [Standing.trusted, .guest, .blocked].map { standing in
                policy { $0.chosenAdmit = admit }.objection(
                    toSessionWith: standing, interest: interest, offersMeshKey: false)
            }
            #expect(objections == [nil, objection, .notTrusted], "\(admit), \(interest)")
        }
    }

    @Test(arguments: [(true, PeerError.Name.wrongMeshKey), (false, .meshKeyRequired)])
    func aStrangerIsToldWhatItLacks(offersKey: Bool, reason: PeerError.Name) {
        let withKey = policy { $0.meshKeys = [Self.key] }
        #expect(
            withKey.objection(toSessionWith: .guest, interest: UserInterest(), offersMeshKey: offersKey)
                == reason)
    }

    @Test func aRelayCarriesOnlyBetweenTrustedEnds() {
        let trusted = Subject(id: Self.id, standing: .trusted)
        let relay = policy { $0.relays = true }
        #expect(policy().objection(toRelayingBetween: [trusted, trusted]) == .unsupported)
        #expect(relay.objection(toRelayingBetween: [trusted, trusted]) == nil)
        #expect(relay.objection(toRelayingBetween: [trusted, nil]) == .notTrusted)
        #expect(
            relay.objection(toRelayingBetween: [Subject(id: Self.other, standing: .guest), trusted])
                == .notTrusted)
    }

    @Test(arguments: [(0, true), (100, true), (1000, false)] as [(UInt32, Bool)])
    func onlyRootAndTheDaemonsUserArePrivileged(user: UInt32, isAllowed: Bool) {
        #expect(Policy.allows(user: user, toCallPrivileged: true, daemonUser: 100) == isAllowed)
        #expect(Policy.allows(user: user, toCallPrivileged: false, daemonUser: 100))
    }
}
