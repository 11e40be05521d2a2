import CSQLite

/// One SQLite connection, for one thread at a time. Values reach SQL only as bound parameters.
final class Database {
    enum Value {
        case integer(Int64)
        case text(String)
        case blob([UInt8])
        case null

        static func int(_ value: Int?) -> Value { value.map { .integer(Int64($0)) } ?? .null }
        static func bool(_ value: Bool) -> Value { .integer(value ? 1 : 0) }
        /// SQLite's integers are signed; the bits are kept.
        static func bits(_ value: UInt64) -> Value { .integer(Int64(bitPattern: value)) }
    }

    /// Valid only inside the closure that is given it.
    struct Row {
        fileprivate let statement: OpaquePointer

        func isNull(_ column: Int32) -> Bool { sqlite3_column_type(statement, column) == SQLITE_NULL }
        func integer(_ column: Int32) -> Int64 { sqlite3_column_int64(statement, column) }
        func int(_ column: Int32) -> Int { Int(clamping: integer(column)) }
        func bool(_ column: Int32) -> Bool { integer(column) != 0 }
        func bits(_ column: Int32) -> UInt64 { UInt64(bitPattern: integer(column)) }
        func text(_ column: Int32) -> String { String(decoding: blob(column), as: UTF8.self) }

        func blob(_ column: Int32) -> [UInt8] {
            let start = sqlite3_column_blob(statement, column)?.assumingMemoryBound(to: UInt8.self)
            return Array(
                UnsafeBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
        }
    }

    enum Access { case read, write }

    let path: String
    private var connection: OpaquePointer?
    private var statements: [String: OpaquePointer] = [:]

    init(path: String, access: Access) throws(StoreError) {
        self.path = path
        try DescriptorLocks.install()
        let flags = access == .read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE
        try check(sqlite3_open_v2(path, &connection, flags | SQLITE_OPEN_NOMUTEX, nil))
        // Someone may be looking in with the sqlite3 shell.
        sqlite3_busy_timeout(connection, 5000)
    }

    deinit { close() }

    /// Every later call fails.
    func close() {
        for statement in statements.values { sqlite3_finalize(statement) }
        statements = [:]
        sqlite3_close(connection)
        connection = nil
    }

    /// Beside the file itself, if `path` is a link.
    var logPath: String {
        guard let connection, let file = sqlite3_db_filename(connection, "main") else { return path + "-wal" }
        return String(cString: file) + "-wal"
    }

    var lastRowID: Int64 { sqlite3_last_insert_rowid(connection) }

    /// How many rows the last statement changed.
    var changes: Int { Int(sqlite3_changes(connection)) }

    /// Several statements, without parameters.
    func execute(_ script: String) throws(StoreError) {
        try check(sqlite3_exec(connection, script, nil, nil, nil))
    }

    /// A change that is not part of a transaction gets one of its own, and so the same promises.
    func run(_ sql: String, _ values: Value...) throws(StoreError) {
        guard sqlite3_stmt_readonly(try prepare(sql)) == 0, !isInTransaction else {
            return try step(sql, values)
        }
        try transaction { () throws(StoreError) in try step(sql, values) }
    }

    func rows<Item>(_ sql: String, _ values: Value..., item: (Row) throws(StoreError) -> Item)
        throws(StoreError) -> [Item]
    {
        var items: [Item] = []
        try scan(sql, values) { row throws(StoreError) in
            items.append(try item(row))
            return true
        }
        return items
    }

    /// The first column of the first row.
    func integer(_ sql: String, _ values: Value...) throws(StoreError) -> Int64? {
        var result: Int64?
        try scan(sql, values) { row in
            result = row.isNull(0) ? nil : row.integer(0)
            return false
        }
        return result
    }

    /// Reads a value without the copy that SQLite would make of it for a query.
    func blob(table: String, column: String, rowID: Int) throws(StoreError) -> [UInt8] {
        var handle: OpaquePointer?
        try check(sqlite3_blob_open(connection, "main", table, column, Int64(rowID), 0, &handle))
        defer { sqlite3_blob_close(handle) }
        let count = sqlite3_blob_bytes(handle)
        var bytes = [UInt8](repeating: 0, count: Int(count))
        try check(sqlite3_blob_read(handle, &bytes, count, 0))
        return bytes
    }

    /// Visits rows until `visit` returns false. `visit` must not run the same SQL.
    func scan(_ sql: String, _ values: [Value], visit: (Row) throws(StoreError) -> Bool) throws(StoreError) {
        let statement = try prepare(sql)
        defer {
            sqlite3_reset(statement)
            sqlite3_clear_bindings(statement)
        }
        try bind(values[...], to: statement) { () throws(StoreError) in try visitRows(of: statement, visit) }
    }

    /// The values are bound while `run` runs. SQLite copies all but the large ones.
    private func bind(
        _ values: ArraySlice<Value>, to statement: OpaquePointer, run: () throws(StoreError) -> Void
    ) throws(StoreError) {
        for index in values.indices {
            guard case .blob(let bytes) = values[index], bytes.count >= 1 << 20 else {
                try check(bind(values[index], to: statement, at: Int32(index + 1)))
                continue
            }
            return try bytes.withUnsafeBytes { memory in
                Result { () throws(StoreError) in
                    try check(
                        sqlite3_bind_blob(
                            statement, Int32(index + 1), memory.baseAddress, Int32(memory.count), nil))
                    try bind(values[(index + 1)...], to: statement, run: run)
                }
            }.get()
        }
        try run()
    }

    private func visitRows(of statement: OpaquePointer, _ visit: (Row) throws(StoreError) -> Bool)
        throws(StoreError)
    {
        while true {
            let status = sqlite3_step(statement)
            if status == SQLITE_DONE { return }
            guard status == SQLITE_ROW else { throw StoreError(from: connection) }
            guard try visit(Row(statement: statement)) else { return }
        }
    }

    /// When this returns, the changes are on disk. When it throws they are not visible, and never will be,
    /// unless the error says that they may return. Such an error is never of the kind `noSpace`.
    func transaction<Result>(_ body: () throws(StoreError) -> Result) throws(StoreError) -> Result {
        try step("BEGIN IMMEDIATE")
        let result: Result
        do {
            let before = try size()
            result = try body()
            if try size() > before { try growFile() }
        } catch {
            rollBack(after: error)
            throw error
        }
        do {
            try step("COMMIT")
        } catch {
            let mayBeInLog = !error.isFailedWrite
            rollBack(after: error)
            guard mayBeInLog, !overwriteFailedCommit() else { throw error }
            let kind: StoreError.Kind = error.kind == .damaged ? .damaged : .other
            throw StoreError(kind, "\(error), and the change may return after a restart")
        }
        return result
    }

    private var isInTransaction: Bool { connection != nil && sqlite3_get_autocommit(connection) == 0 }

    private func step(_ sql: String, _ values: [Value] = []) throws(StoreError) {
        try scan(sql, values) { _ in true }
    }

    /// A failure here shows in the next transaction.
    private func rollBack(after error: StoreError) {
        // Some errors roll back by themselves.
        if isInTransaction { try? step("ROLLBACK") }
        // A log that cannot grow must start again, or not even a deletion could be committed.
        if error.kind == .noSpace { try? execute("PRAGMA wal_checkpoint(RESTART)") }
    }

    /// A commit that failed after its last write, as in its sync, lies whole in the log, and recovery from a
    /// crash would replay it. The next commit is written over its start, so this makes one that changes
    /// nothing. True once that is on disk.
    private func overwriteFailedCommit() -> Bool {
        do {
            try execute("PRAGMA user_version = \(try integer("PRAGMA user_version") ?? 0)")
            return true
        } catch {
            return false
        }
    }

    private func prepare(_ sql: String) throws(StoreError) -> OpaquePointer {
        if let statement = statements[sql] { return statement }
        guard connection != nil else { throw StoreError(.other, "the database is closed") }
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v3(connection, sql, -1, UInt32(SQLITE_PREPARE_PERSISTENT), &statement, nil))
        guard let statement else { preconditionFailure("no statement in \(sql)") }
        statements[sql] = statement
        return statement
    }

    private func bind(_ value: Value, to statement: OpaquePointer, at index: Int32) -> Int32 {
        switch value {
        case .null: sqlite3_bind_null(statement, index)
        case .integer(let number): sqlite3_bind_int64(statement, index, number)
        case .text(let text):
            sqlite3_bind_text(statement, index, text, Int32(text.utf8.count), shim_SQLITE_TRANSIENT())
        // An empty array may have no address, which SQLite would take for NULL.
        case .blob(let bytes) where bytes.isEmpty: sqlite3_bind_zeroblob(statement, index, 0)
        case .blob(let bytes):
            sqlite3_bind_blob(statement, index, bytes, Int32(bytes.count), shim_SQLITE_TRANSIENT())
        }
    }

    private func check(_ status: Int32) throws(StoreError) {
        guard status == SQLITE_OK else { throw StoreError(from: connection) }
    }
}
