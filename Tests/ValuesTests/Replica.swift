import Foundation
import Model
import Replication
import Security
import Store
import Testing

@testable import Values

/// One machine's lasting values, with no daemon around them.
final class Replica {
    let identity: Identity
    var limits = ValueLimits.standard
    private(set) var lastCommit: ValueLedger.Commit?

    private let directory = FileManager.default.temporaryDirectory.appending(path: "peerd-test-\(UUID())")
    private var store: Store
    private var author: Author
    private var random = SeededRandom(seed: .random(in: 1 ... .max))

    init(identity: Identity? = nil) throws {
        self.identity = try identity ?? Identity.generate()
        try FileManager.default.createDirectory(at: directory, withIntermediateDirectories: false)
        store = try Store(path: directory.path + "/peerd.db")
        author = Author(identity: self.identity, lineage: Lineage(eras: []))
        try restart()
    }

    deinit {
        store.close()
        try? FileManager.default.removeItem(at: directory)
    }

    var id: PeerID { identity.id }

    /// The clock always reads 1970.
    func restart() throws {
        let lineage = Lineage(eras: try store.values.writer(id)?.eras ?? [])
        author = Author(
            identity: identity,
            lineage: lineage.next(date: Timestamp(unixMilliseconds: 0), random: random.next()))
    }

    func backUp() throws -> Data {
        store.close()
        let backup = try Data(contentsOf: directory.appending(path: "peerd.db"))
        try restore(backup)
        return backup
    }

    func restore(_ backup: Data) throws {
        store.close()
        try backup.write(to: directory.appending(path: "peerd.db"))
        store = try Store(path: directory.path + "/peerd.db")
        try restart()
    }

    func change<Result>(_ body: (inout ValueLedger) throws -> Result) throws -> Result {
        let writers = try store.values.writers()
        var ledger = ValueLedger(
            store.values, author: author, limits: limits,
            storedBytes: writers.reduce(0) { $0 + $1.storedBytes },
            writerCount: writers.count, time: Timestamp(unixMilliseconds: 0))
        let outcome = try store.values.change { () throws(StoreError) in
            let result = Swift.Result { try body(&ledger) }
            return (result, try ledger.finish())
        }
        author = outcome.1.author
        lastCommit = outcome.1
        return try outcome.0.get()
    }

    /// A nil `text` unsets.
    @discardableResult
    func set(_ key: String, _ text: String?) throws -> Int64 {
        try change { try $0.write(Topic(key: key), body: text.map { Array($0.utf8) }, passing: 0).get() }
    }

    func writer(_ other: Replica) throws -> ValueWriter? { try store.values.writer(other.id) }

    /// In the order in which they were stored.
    func parcel(of other: Replica) throws -> ValueMessage.Parcel {
        let entries = try writer(other).map(store.values.entries) ?? []
        return ValueMessage.Parcel(
            publicKey: other.identity.publicKey, name: "",
            records: try entries.map(\.seq).sorted().map { try store.values.value(seq: $0).record })
    }

    /// Returns how many records were of no use.
    @discardableResult
    func take(_ parcel: ValueMessage.Parcel, of writer: Replica) throws -> Int {
        let (checked, forged) = RecordChecker().check([(writer.id, parcel)])
        #expect(forged == 0)
        return try change { ledger in
            try checked.reduce(0) { try $0 + ledger.take($1, from: .placeholder, isVouchedFor: true) }
        }
    }

    func learn(_ writer: Replica, from giver: Replica) throws {
        try take(giver.parcel(of: writer), of: writer)
    }

    func values(of other: Replica) throws -> [String: String] {
        var query = ValueQuery()
        query.writer = try writer(other)?.number ?? 0
        let page = try store.values.page(after: 0, of: query, limit: .max, maxBytes: .max)
        return page.values.reduce(into: [:]) {
            $0[$1.key.text] = String(decoding: $1.body ?? [], as: UTF8.self)
        }
    }
}
