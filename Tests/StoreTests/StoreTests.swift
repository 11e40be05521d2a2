import Foundation
import Model
import Store
import TestSupport
import Testing

struct StoreTests {
    /// The offsets are those of https://sqlite.org/fileformat.html#the_database_header.
    enum Damage: CaseIterable {
        case emptied, overwritten, truncated, badPage, foreign, newer

        func apply(to bytes: inout Data) {
            switch self {
            case .emptied: bytes = Data()
            case .overwritten: bytes = Data(repeating: 65, count: bytes.count)
            case .truncated: bytes = bytes.prefix(bytes.count / 2)
            case .badPage: bytes.replaceSubrange(8192..<12288, with: Data(repeating: 255, count: 4096))
            case .foreign: bytes[68] ^= 1
            case .newer: bytes[63] += 1
            }
        }
    }

    @Test(arguments: Damage.allCases)
    func anUnusableDatabaseIsRefusedAndLeftUntouched(damage: Damage) throws {
        let scratch = try Scratch()
        try scratch.commit(records(1...5), from: sender(1))
        scratch.store.close()
        var bytes = try Data(contentsOf: scratch.file)
        damage.apply(to: &bytes)
        try bytes.write(to: scratch.file)
        let error = thrown(StoreError.self) { try scratch.reopen() }
        #expect(error?.kind == (damage == .newer ? .tooNew : .damaged))
        #expect(try Data(contentsOf: scratch.file) == bytes)
    }

    /// Copying the files of an open database leaves what a crash would.
    @Test(arguments: [(["", "-wal"], 3), (["-wal"], 0)])
    func aLogIsReplayedOnlyIntoItsOwnDatabase(suffixes: [String], count: Int) throws {
        let scratch = try Scratch()
        try scratch.commit(records(1...3), from: sender(1))
        let copy = scratch.file.path + ".copy"
        for suffix in suffixes {
            try FileManager.default.copyItem(atPath: scratch.file.path + suffix, toPath: copy + suffix)
        }
        #expect(try Store(path: copy).inbox.state.lastSeq == count)
        scratch.store.close()
    }

    @Test func aClosedStoreFailsWithoutCountingTheMessage() throws {
        let scratch = try Scratch()
        scratch.store.close()
        #expect(throws: StoreError.self) { try scratch.commit(records(1...1), from: sender(1)) }
        #expect(scratch.store.inbox.state.lastSeq == 0)
    }

    @Test func theFileHasRoomForAllThatTheLogHolds() throws {
        let scratch = try Scratch()
        try scratch.commit(records(1...500), from: sender(1), limit: 1 << 20)
        #expect(try Data(contentsOf: scratch.file).count > 500 * Scratch.body.count)
    }

    @Test func twoUnicodeFormsOfANameAreTwoCursors() throws {
        let scratch = try Scratch()
        let (composed, decomposed) = (try Label("caf\u{E9}"), try Label("cafe\u{301}"))
        try scratch.commit(records(1...3), from: sender(1))
        _ = try scratch.store.cursors.open(composed, filter: MessageFilter(), after: nil)
        #expect(try !scratch.store.cursors.advance([decomposed: 2]).contains(decomposed))
        #expect(try scratch.store.cursors.open(decomposed, filter: MessageFilter(), after: 1) == 1)
        let before = scratch.store.cursors.all
        try scratch.reopen()
        #expect(scratch.store.cursors.all == before && before.map(\.position) == [1, 0])
    }

    @Test func aBatchOfTheOutboxSpansFewerRunsThanAnyReleaseRemembers() throws {
        let scratch = try Scratch()
        let peer = try sender(1).id
        let items = (1...300).flatMap { records(1...1, run: $0) }
            .map { Outbox.Item(message: $0.message, recipients: [peer], expiry: nil) }
        let clock = OutboxClock(bootID: "", uptime: .zero, wall: Timestamp(unixMilliseconds: 0))
        _ = try scratch.store.outbox.add(items, limit: .max, clock: clock)
        let batch = try scratch.store.outbox.next(for: peer, at: .zero, maxBytes: .max)
        #expect(batch.entries.map(\.record.order) == Array(1...64))
    }

    @Test func expiredMessagesArePassedInSteps() throws {
        let scratch = try Scratch()
        let peer = try sender(1).id
        let items = records(1...5001, run: 1).map {
            Outbox.Item(message: $0.message, recipients: [peer], expiry: $0.order <= 5000 ? .seconds(1) : nil)
        }
        let clock = OutboxClock(bootID: "", uptime: .zero, wall: Timestamp(unixMilliseconds: 0))
        _ = try scratch.store.outbox.add(items, limit: .max, clock: clock)

        var steps: [Outbox.Batch] = []
        repeat {
            let after = steps.last?.expiredThrough ?? 0
            steps.append(
                try scratch.store.outbox.next(for: peer, after: after, at: .seconds(1), maxBytes: .max))
        } while steps.last?.expiredThrough != nil && steps.count < 10
        #expect(steps.map { $0.entries.map(\.record.order) } == [[], [], [5001]])
    }

    @Test func aPeerIsRememberedToHaveHeldAMeshKey() throws {
        let scratch = try Scratch()
        var peer = KnownPeer(id: try sender(1).id)
        peer.meshKey = [1, 2, 3]
        peer.meshKey = []
        try scratch.store.peers.save([peer], removing: [])
        let saved = try #require(try scratch.store.peers.all().first)
        #expect(saved.hasHeldMeshKey && saved.meshKey.isEmpty)
    }

    @Test func peersAreRememberedUntilForgotten() throws {
        let scratch = try Scratch()
        var alice = KnownPeer(id: try sender(1).id)
        let bare = KnownPeer(id: try sender(2).id)
        try scratch.store.peers.save([alice, bare], removing: [])
        alice.name = try DisplayName("Zoë")
        alice.isTrusted = true
        alice.lastSeen = Timestamp(unixMilliseconds: 0)
        alice.addresses = ["[fe80::1%eth0]:1", "192.0.2.1:2"]
        alice.pins = ["Zoë", "old name"]
        try scratch.store.peers.save([alice], removing: [])
        try scratch.reopen()
        #expect(Set(try scratch.store.peers.all()) == [alice, bare])
        try scratch.store.peers.save([], removing: [alice.id])
        #expect(try scratch.store.peers.all() == [bare])
    }
}
