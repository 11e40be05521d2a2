import Linux

/// Everything that the daemon keeps, apart from its key. For one thread at a time.
package final class Store {
    /// A larger database is not read through at start, which would delay it; damage deep inside one
    /// shows when that part is used.
    private static let fullCheckBytes = 16 << 20

    package let peers: PeerTable
    package let overrides: OverrideTable
    package let cursors: Cursors
    package let files: FileQueueTable
    package let received: ReceivedFileTable
    package let outbox: Outbox
    package let inbox: Inbox
    package let values: ValueTable
    package let fleetRecords: ValueTable
    package let cursorFilters: CursorFilterTable
    private let database: Database

    /// Creates the database if there is none. One that is damaged or too new is not written to.
    package convenience init(path: String, runLimits: RunLimits = .standard) throws(StoreError) {
        try self.init(path: path, migrations: Schema.migrations, runLimits: runLimits)
    }

    init(path: String, migrations: [String], runLimits: RunLimits = .standard) throws(StoreError) {
        do {
            if let status = try Files.status(of: path) {
                try Self.inspect(path, size: Int(status.size), newest: migrations.count)
            } else {
                try Self.create(path, by: migrations)
            }
        } catch {
            throw error as? StoreError ?? (error as? SystemError).map { StoreError($0) }
                ?? StoreError(.other, "\(error)")
        }
        database = try Database(path: path, access: .write)
        try database.execute(
            """
            PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304;
            PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF;
            """)
        try Schema.migrate(database, by: migrations)
        peers = PeerTable(database: database)
        overrides = OverrideTable(database: database)
        files = FileQueueTable(database: database)
        received = ReceivedFileTable(database: database)
        values = ValueTable(database: database, name: "value")
        fleetRecords = ValueTable(database: database, name: "fleet")
        cursorFilters = CursorFilterTable(database: database)
        outbox = Outbox(database: database, maxRunsPerBatch: runLimits.perBatch)
        cursors = try Cursors(database: database)
        inbox = try Inbox(database: database, cursors: cursors, runsPerSender: runLimits.rememberedPerSender)
        database.reserveLog()
    }

    /// Gives free pages back to the file system. If that fails they stay free, and later commits reuse them.
    package func reclaimSpace() { try? database.reclaimSpace() }

    /// Folds the write-ahead log into the database, which is then one file.
    package func close() { database.close() }

    /// Made under another name, so that an empty or partial file at `path` can only be damage.
    private static func create(_ path: String, by migrations: [String]) throws {
        let draft = path + ".new"
        // A log left by a database that has been moved away would be replayed into this one.
        for leftover in [draft, path + "-wal", path + "-shm"] { try Files.remove(leftover) }
        let file = try Files.createEmpty(draft)
        let database = try Database(path: draft, access: .write)
        try database.execute(
            """
            PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;
            PRAGMA application_id = \(Schema.applicationID);
            """)
        try Schema.migrate(database, by: migrations)
        try database.execute("PRAGMA journal_mode = WAL")
        database.close()
        try file.sync()
        try Files.renameDurably(draft, to: path)
    }

    private static func inspect(_ path: String, size: Int, newest: Int) throws(StoreError) {
        // Checked first, because SQLite deletes the log of an empty database.
        guard size > 0 else { throw StoreError(.damaged, "it is empty") }
        let database = try Database(path: path, access: .read)
        let version = try database.integer("PRAGMA user_version") ?? 0
        guard try database.integer("PRAGMA application_id") == Schema.applicationID, version > 0 else {
            throw StoreError(.damaged, "it is not a peerd database")
        }
        guard version <= newest else {
            throw StoreError(
                .tooNew, "it has format \(version), and this release knows \(newest)")
        }
        if size <= fullCheckBytes {
            let findings = try database.rows("PRAGMA quick_check(1)") { $0.text(0) }
            guard findings == ["ok"] else { throw StoreError(.damaged, "it fails SQLite's integrity check") }
        }
        try database.run("SELECT max(seq) FROM inbox")
        try database.run("SELECT count(*) FROM peers")
    }
}
