import Membership
import Model
import Settings
import Testing

struct FleetStateTests {
    private static let token = JoinToken.ID(bytes: [1, 2, 3, 4, 5])!

    private func id(_ number: Int) -> PeerID { PeerID(bytes: Array(repeating: UInt8(number), count: 32))! }

    private func member(_ number: Int, _ name: String, token: JoinToken.ID? = nil) -> FleetRecord {
        .member(
            id(number), Member(name: DisplayName(salvaging: name), roles: [Member.administrator]),
            token: token)
    }

    /// Each record's version is its place in `records`, and they are applied in `order`.
    private func state(_ records: [FleetRecord], order: [Int]? = nil) -> FleetState {
        var state = FleetState(id: .placeholder)
        for index in order ?? Array(records.indices) {
            state.apply(
                records[index].key, version: Int64(index + 1), fingerprint: 0, body: records[index].body)
        }
        return state
    }

    private func terms(uses: Int = 2, expiry: Int64? = nil) -> TokenTerms {
        TokenTerms(
            roles: [], uses: uses, issuer: id(9), deadline: .seconds(100),
            expiry: expiry.map(Timestamp.init(unixMilliseconds:)))
    }

    private func status(_ state: FleetState, at machine: Int = 9, seconds: Int = 0, date: Int64 = 0)
        -> FleetState.TokenStatus?
    {
        state.status(
            of: Self.token,
            by: .init(
                ownID: id(machine), queueClock: .seconds(seconds), date: Timestamp(unixMilliseconds: date)))
    }

    @Test func eachRecordReadsBack() {
        let records: [FleetRecord] = [
            .name(DisplayName(salvaging: "shops")), .rules(.standard), member(1, "zoë", token: Self.token),
            .removal(id(1), name: "zoë", token: nil, salt: 7), .token(Self.token, terms(expiry: 5)),
            .withdrawal(Self.token, spared: [Array(1...12)], salt: 8),
        ]
        for record in records { #expect(FleetRecord(key: record.key, body: record.body) == record) }
        #expect(RuleFile.standard.rules.count == 3)
    }

    @Test func inAnyOrderARemovalStandsAndWithdrawsItsToken() {
        let records: [FleetRecord] = [
            .token(Self.token, terms(uses: 5)), .rules(.standard), member(1, "a", token: Self.token),
            member(2, "b"),
            .removal(id(1), name: "a", token: nil, salt: 1), member(1, "again", token: Self.token),
            member(2, "renamed"),
            .rules(RuleFile(salvaging: [])),
        ]
        var random = SeededRandom(seed: 18)
        for _ in 0..<200 {
            let state = state(
                records, order: (Array(records.indices) + records.indices).shuffled(using: &random))
            #expect(state.directory.members.mapValues(\.name.text) == [id(2): "renamed"])
            #expect(state.directory.members(named: "b").isEmpty && state.directory.rules.isEmpty)
            #expect(status(state) == .withdrawn && state.uses(of: Self.token) == 1)
        }
    }

    @Test(arguments: [[0, 1, 2], [2, 1, 0], [1, 0, 2]])
    func inAnyOrderRemovalsOfOneKeyLeaveItOneName(order: [Int]) {
        let removals = ["", "till", "kiosk"].enumerated().map {
            FleetRecord.removal(id(1), name: $1, token: nil, salt: UInt64($0))
        }
        #expect(state(removals, order: order).directory.removed == [id(1): "till"])
    }

    @Test func inAnyOrderAKeyThatAnyWithdrawalDidNotKnowIsNoMemberUntilItIsAdded() throws {
        let known = [.token(Self.token, terms(uses: 5)), member(1, "a", token: Self.token)]
        let apart = known + [member(2, "b", token: Self.token), member(3, "c", token: Self.token)]
        let withdrawals = try [(known, 1), (apart, 2)].map {
            try #require(state($0).withdrawal(of: Self.token, salt: $1))
        }
        let records = apart + withdrawals + [member(3, "added")]
        var random = SeededRandom(seed: 18)
        for _ in 0..<200 {
            let state = state(records, order: Array(records.indices).shuffled(using: &random))
            #expect(state.directory.members.mapValues(\.name.text) == [id(1): "a", id(3): "added"])
            #expect(state.annulled == [id(2)] && state.withdrawal(of: Self.token, salt: 3) == nil)
        }
    }

    @Test func noMemberIsNamedWithAPeersID() {
        let name = DisplayName(salvaging: id(1).description)
        #expect(state([]).directory.freeName(like: name).text == "\(id(1))-2")
    }

    @Test func aRemovalCountsWhateverItsBodyHolds() {
        var state = state([member(1, "a")])
        state.apply(
            FleetRecord.removal(id(1), name: "", token: nil, salt: 1).key, version: 1, fingerprint: 0,
            body: [255])
        #expect(state.directory.members.isEmpty)
    }

    @Test func aTokenEndsByItsUsesOrByAClockThatCanBeBelieved() {
        let now: Int64 = 1_800_000_000_000
        let dated = state([.token(Self.token, terms(expiry: now + 1000))])
        #expect(status(state([])) == nil)
        #expect(status(dated, seconds: 99, date: 2 * now) == .open(timeLeft: .seconds(1)))
        #expect(status(dated, seconds: 100) == .expired)
        #expect(status(dated, at: 8, seconds: 500, date: now) == .open(timeLeft: .seconds(1)))
        #expect(status(dated, at: 8, date: now + 1000) == .expired)
        #expect(status(dated, at: 8, date: 0) == .undated)
        #expect(status(state([.token(Self.token, terms())]), at: 8, date: now) == .undated)
        let joined = [member(1, "a", token: Self.token), member(2, "b", token: Self.token)]
        #expect(status(state([.token(Self.token, terms())] + joined)) == .usedUp)
    }

    @Test func membersThatShareANameAreGivenTheirOwn() {
        let records = [member(3, "kiosk"), member(1, "kiosk"), member(2, "KIOSK"), member(4, "kiosk-2")]
        let renamings = state(records).renamings
        #expect(renamings == [member(2, "KIOSK-3"), member(3, "kiosk-4")])
        #expect(state(records + renamings).renamings.isEmpty)
    }
}
