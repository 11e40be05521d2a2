import Foundation
import Model
import TestSupport
import Testing

@testable import Store

/// Plays later releases, by appending migrations to the real ones.
struct MigrationTests {
    private static let addTable = "CREATE TABLE later (seq INTEGER); INSERT INTO later SELECT seq FROM inbox;"
    private static let changeRows = "UPDATE later SET seq = seq * 10; UPDATE inbox SET name = 'changed';"

    private let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        try scratch.commit(records(1...3), from: sender(1))
    }

    private func open(adding migrations: [String], suffix: String = "") throws(StoreError) -> Store {
        try Store(path: scratch.file.path + suffix, migrations: Schema.migrations + migrations)
    }

    private func integer(_ sql: String, suffix: String = "") throws -> Int? {
        try Database(path: scratch.file.path + suffix, access: .read).integer(sql).map(Int.init)
    }

    /// Leaves what a crash would: the latest commits are only in the log.
    private func copyWhileOpen() throws -> [URL] {
        try ["", "-wal"].map { suffix in
            let copy = URL(filePath: scratch.file.path + ".copy" + suffix)
            try FileManager.default.copyItem(atPath: scratch.file.path + suffix, toPath: copy.path)
            return copy
        }
    }

    @Test(arguments: [false, true])
    func eachMissingMigrationIsAppliedOnceAndInOrder(skipsARelease: Bool) throws {
        scratch.store.close()
        if !skipsARelease { try open(adding: [Self.addTable]).close() }
        for _ in 1...2 {
            let store = try open(adding: [Self.addTable, Self.changeRows])
            let page = try store.inbox.page(after: 0, filter: .init(), limit: 9, maxBytes: .max)
            #expect(page.messages.map(\.message) == records(1...3).map(\.message))
            store.close()
        }
        #expect(try integer("SELECT sum(seq) FROM later") == 60)
        #expect(try integer("PRAGMA user_version") == Schema.migrations.count + 2)
    }

    @Test func aMigrationSeesWhatACrashLeftInTheLog() throws {
        _ = try copyWhileOpen()
        try open(adding: [Self.addTable], suffix: ".copy").close()
        #expect(try integer("SELECT count(*) FROM later", suffix: ".copy") == 3)
    }

    @Test(arguments: [
        "DELETE FROM inbox; INSERT INTO inbox (seq) VALUES (1);",
        "DROP TABLE peers; NONSENSE;",
        // More than the cache holds, so that pages reach the log before the failure.
        "INSERT INTO later VALUES (zeroblob(8000000)); NONSENSE;",
    ])
    func aFailingMigrationUndoesThoseBeforeItToo(failing: String) throws {
        scratch.store.close()
        let before = try Data(contentsOf: scratch.file)
        let error = thrown(StoreError.self) {
            try open(adding: [Self.addTable, Self.changeRows, failing])
        }
        #expect(error?.description.contains("stays in format \(Schema.migrations.count)") == true)
        #expect(try Data(contentsOf: scratch.file) == before)
        try scratch.reopen()
        #expect(try scratch.page().messages.map(\.sender) == Array(repeating: sender(1), count: 3))
    }

    @Test func aNewerFormatThatIsOnlyInTheLogIsRefusedUntouched() throws {
        scratch.store.close()
        let newer = try open(adding: [Self.addTable])
        let files = try copyWhileOpen()
        newer.close()
        let before = try files.map { try Data(contentsOf: $0) }
        let error = thrown(StoreError.self) { try open(adding: [], suffix: ".copy") }
        #expect(error?.kind == .tooNew)
        #expect(try files.map { try Data(contentsOf: $0) } == before)
    }
}
