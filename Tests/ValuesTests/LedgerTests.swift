import Model
import Replication
import Store
import Testing

@testable import Values

struct LedgerTests {
    let alice: Replica
    let bob: Replica

    init() throws {
        alice = try Replica()
        bob = try Replica()
    }

    private func meet() throws {
        try alice.learn(alice, from: bob)
        try bob.learn(alice, from: alice)
        #expect(try alice.writer(alice)?.digest == bob.writer(alice)?.digest)
    }

    @Test func aVersionPassesEveryVersionOfItsKeyThatHasBeenSeen() throws {
        for text in ["1", "2", nil] { try alice.set("config", text) }
        try bob.learn(alice, from: alice)
        #expect(try bob.set("config", "mine") == 4)
        #expect(try bob.set("other", "mine") == 1)
    }

    @Test func aReplayedRecordChangesNothing() throws {
        try alice.set("config", "old")
        let old = try alice.parcel(of: alice)
        for text in ["new", nil] {
            try alice.set("config", text)
            try meet()
            #expect(try bob.take(old, of: alice) == 1)
            #expect(try bob.values(of: alice)["config"] == text)
        }
    }

    @Test func aRestoredWriterGetsBackWhatItHadWrittenSince() throws {
        for key in ["changed", "unset"] { try alice.set(key, "old") }
        let backup = try alice.backUp()
        for round in 1...12 {
            try alice.set("changed", "new \(round)")
            try alice.restart()
        }
        try alice.set("unset", nil)
        try meet()

        try alice.restore(backup)
        try alice.set("another", "x")
        try meet()
        #expect(try bob.values(of: alice) == ["changed": "new 12", "another": "x"])
    }

    @Test(arguments: [(lostRuns: 1, restarts: 0), (1, 3), (6, 1), (12, 0)], ["after", nil])
    func whatARestoredWriterWritesBeatsWhatItHasLost(runs: (lostRuns: Int, restarts: Int), text: String?)
        throws
    {
        try alice.set("config", "backed up")
        let backup = try alice.backUp()
        for _ in 0..<runs.lostRuns {
            for _ in 1...3 { try alice.set("config", "lost") }
            try alice.restart()
        }
        try meet()

        try alice.restore(backup)
        try alice.set("config", text)
        for _ in 0..<runs.restarts { try alice.restart() }
        try meet()
        #expect(try bob.values(of: alice)["config"] == text)
    }

    @Test func twoMachinesWithOneKeyComeToRest() throws {
        let clone = try Replica(identity: alice.identity)
        try alice.set("config", "one")
        try clone.set("config", "other")
        for _ in 1...3 {
            let (ours, theirs) = (try alice.parcel(of: alice), try clone.parcel(of: alice))
            try alice.take(theirs, of: alice)
            try clone.take(ours, of: alice)
        }
        #expect(try alice.writer(alice)?.digest == clone.writer(alice)?.digest)
    }

    @Test func unsetValuesTakeBoundedRoomAndNeverReturn() throws {
        alice.limits.unsetPerWriter = 4
        for key in ["kept", "dropped"] { try alice.set(key, "x") }
        try meet()
        let stale = try bob.parcel(of: alice)

        try alice.set("dropped", nil)
        for number in 0..<50 {
            try alice.set("job/\(number)", "x")
            try alice.set("job/\(number)", nil)
        }
        #expect(try alice.parcel(of: alice).records.count <= 6)
        try meet()
        try bob.take(stale, of: alice)
        #expect(try bob.values(of: alice) == ["kept": "x"])

        try alice.set("dropped", "again")
        try meet()
        #expect(try bob.values(of: alice) == ["kept": "x", "dropped": "again"])
    }

    @Test func aLostCheckpointEndsOnlyWhatTheBackupHeld() throws {
        alice.limits.unsetPerWriter = 0
        try alice.set("old", "x")
        let backup = try alice.backUp()
        try alice.set("old", nil)
        try meet()

        try alice.restore(backup)
        try alice.set("new", "x")
        try meet()
        #expect(try bob.values(of: alice) == ["new": "x"])
    }

    @Test func aWriterHasItsLimits() throws {
        alice.limits.valuesPerWriter = 2
        alice.limits.bytesPerWriter = 10
        for key in ["a", "b"] { try alice.set(key, "1234") }
        #expect(throws: ValueFailure.self) { try alice.set("c", "") }
        #expect(throws: ValueFailure.self) { try alice.set("a", "1234567") }
        try alice.set("a", "123456")
        try alice.set("b", nil)
        try alice.set("c", "")

        bob.limits.valuesPerWriter = 1
        try bob.learn(alice, from: alice)
        #expect(try bob.values(of: alice).count == 1 && bob.lastCommit?.refused == [alice.id])
    }

    @Test func aLargeWriterLeavesRoomForASmallOne() throws {
        let carol = try Replica()
        for number in 0..<100 { try alice.set("\(number)", String(repeating: "x", count: 1000)) }
        try carol.set("status", "well")
        bob.limits.bytesInAll = 50_000
        try bob.learn(alice, from: alice)
        try bob.learn(carol, from: carol)
        #expect((10...25).contains(try bob.values(of: alice).count))
        #expect(try bob.values(of: carol) == ["status": "well"])
    }
}
