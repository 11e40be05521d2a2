import Linux
import Model
import Settings
import Store
import Testing

@testable import Mesh

struct PolicyTests {
    private static let id = PeerID(bytes: Array(repeating: 1, count: 32))!
    private static let other = PeerID(bytes: Array(repeating: 2, count: 32))!
    private static let key = MeshKey(bytes: Array(repeating: 3, count: 32))

    private func policy() -> Policy { policy { _ in } }

    private func policy(_ change: (inout Settings) throws -> Void) rethrows -> Policy {
        var settings = Settings.standard
        try change(&settings)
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
            (.request(Audience(allowsGuests: false, peers: nil)), .allowed, no),
            (.request(Audience(allowsGuests: true, peers: nil)), .allowed, .allowed),
            (.request(Audience(allowsGuests: false, peers: [Self.id])), .allowed, no),
            (
                .request(Audience(allowsGuests: true, peers: [Self.other])), .refused(.declined),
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
    func onlyRootAndTheDaemonsUserArePrivileged(user: UInt32, isAllowed: Bool) throws {
        #expect(Policy.isPrivileged(user: user, daemonUser: 100) == isAllowed)
        let limiting = try policy { settings in
            settings.rules = [try Rule("unix-group:7 read a/*")]
            settings.rules[0].unixID = 7
        }
        #expect(limiting.grants(of: .init(id: user, groups: [7]), daemonUser: 100).isUnlimited == isAllowed)
        #expect(limiting.grants(of: .init(id: user, groups: [8]), daemonUser: 100).isUnlimited)
    }

    @Test(arguments: [
        ("admin", "admin", true, true), ("admin", "kiosk", true, true), ("kiosk", "admin", true, false),
        ("kiosk", "kiosk", false, false),
    ])
    func theFirstRulesLetAKioskOnlyReport(role: String, place: String, maySend: Bool, mayAsk: Bool) throws {
        var fleet = FleetDirectory(id: .placeholder)
        fleet.rules = RuleFile.standard.rules
        fleet.set(Member(name: try DisplayName("a"), roles: [try Label(role)]), for: Self.id)
        fleet.set(Member(name: try DisplayName("b"), roles: [try Label(place)]), for: Self.other)
        let policy = Policy(.standard, fleet: fleet, ownID: Self.other)
        let subject = policy.subject(for: KnownPeer(id: Self.id))
        let rows: [(Policy.Action, Bool)] = [
            (.sendMessage, maySend), (.sendFile, maySend), (.set(isForGuests: true), maySend),
            (.request(.anyone), mayAsk),
            (.stream(.anyone), mayAsk), (.read(isForGuests: false), true), (.relay, true),
        ]
        for (action, isAllowed) in rows {
            #expect(
                policy.decide(action, on: "a", by: subject) == (isAllowed ? .allowed : .refused(.notAllowed)),
                "\(action)")
        }
    }

    @Test func aRuleForOtherMachinesAllowsNothingHereAndLiftsNoLimit() throws {
        let policy = try policy { $0.rules = [try Rule("peer:\(Self.id) all * at admin")] }
        #expect(
            policy.decide(.sendMessage, on: "a", by: policy.subject(for: KnownPeer(id: Self.id)))
                == .refused(.notAllowed))
    }

    @Test func aMemberIsAlwaysNamedARuleGrantsNoTrustAndARemovalOutweighsAll() throws {
        var settings = Settings.standard
        settings.rules = [try Rule("peer:\(Self.other) all a")]
        var fleet = FleetDirectory(id: .placeholder)
        fleet.set(Member(name: try DisplayName("a"), roles: []), for: Self.id)
        var policy = Policy(settings, fleet: fleet)
        var record = KnownPeer(id: Self.id)
        record.isTrusted = true
        #expect(
            policy.decide(.sendMessage, on: "a", by: policy.subject(for: record)) == .refused(.notAllowed))
        let guest = policy.subject(for: KnownPeer(id: Self.other))
        #expect(policy.decide(.sendFile, on: "a", by: guest) == .ask)
        #expect(policy.decide(.sendFile, on: "b", by: guest) == .refused(.notAllowed))

        fleet.remove(Self.id, name: "a")
        settings.trustedIDs = [Self.id]
        policy = Policy(settings, fleet: fleet)
        #expect(policy.standing(of: record, onLinkThatProvesMeshKey: true) == .blocked)
    }
}
