/// The database's layout. `PRAGMA user_version` counts the migrations that have been applied.
enum Schema {
    /// "peer", in `PRAGMA application_id`.
    static let applicationID: Int64 = 0x7065_6572

    /// Only ever appended to: a released entry describes databases that exist.
    static let migrations = [
        """
        CREATE TABLE peers (
            id BLOB PRIMARY KEY, name TEXT NOT NULL, trusted INTEGER NOT NULL, last_seen INTEGER,
            addresses TEXT NOT NULL,  -- one a line
            pins TEXT NOT NULL,       -- names, one a line
            by_address INTEGER NOT NULL, mesh_key BLOB NOT NULL, blocked INTEGER NOT NULL
        ) WITHOUT ROWID;

        CREATE TABLE overrides (key TEXT PRIMARY KEY, configured TEXT NOT NULL, value TEXT NOT NULL) WITHOUT ROWID;

        -- The body comes last, so that reading the other columns never touches its overflow pages.
        CREATE TABLE inbox (
            seq INTEGER PRIMARY KEY, trusted INTEGER NOT NULL, size INTEGER NOT NULL, sender BLOB NOT NULL,
            topic TEXT NOT NULL, run INTEGER NOT NULL, counter INTEGER NOT NULL, name TEXT NOT NULL,
            time INTEGER NOT NULL, body BLOB NOT NULL
        );
        CREATE TABLE inbox_state (
            last_seq INTEGER NOT NULL, trusted_bytes INTEGER NOT NULL, trusted_pruned INTEGER NOT NULL,
            guest_bytes INTEGER NOT NULL, guest_pruned INTEGER NOT NULL
        );
        INSERT INTO inbox_state VALUES (0, 0, 0, 0, 0);

        -- How far each run of each sender has got. It outlives the messages themselves.
        CREATE TABLE marks (
            sender BLOB NOT NULL, run INTEGER NOT NULL, last_order INTEGER NOT NULL,
            trusted INTEGER NOT NULL, last_seq INTEGER NOT NULL, PRIMARY KEY (sender, run)
        ) WITHOUT ROWID;
        """
    ]

    static func migrate(_ database: Database) throws(StoreError) {
        let version = Int(try database.integer("PRAGMA user_version") ?? 0)
        guard version < migrations.count else { return }
        try database.transaction { () throws(StoreError) in
            for script in migrations[version...] { try database.execute(script) }
            try database.execute("PRAGMA user_version = \(migrations.count)")
        }
    }
}
