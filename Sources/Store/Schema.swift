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
            by_address INTEGER NOT NULL, mesh_key BLOB NOT NULL, blocked INTEGER NOT NULL,
            groups TEXT NOT NULL      -- one a line
        ) WITHOUT ROWID;

        CREATE TABLE overrides (key TEXT PRIMARY KEY, configured TEXT NOT NULL, value TEXT NOT NULL) WITHOUT ROWID;

        -- The body comes last, so that reading the other columns never touches its overflow pages.
        CREATE TABLE inbox (
            seq INTEGER PRIMARY KEY, trusted INTEGER NOT NULL, size INTEGER NOT NULL, sender BLOB NOT NULL,
            topic TEXT NOT NULL, run INTEGER NOT NULL, counter INTEGER NOT NULL, name TEXT NOT NULL,
            time INTEGER NOT NULL, file BLOB, body BLOB NOT NULL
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
        CREATE TABLE retry_keys (
            sender BLOB NOT NULL, key TEXT NOT NULL, trusted INTEGER NOT NULL, number INTEGER NOT NULL,
            PRIMARY KEY (sender, key)
        ) WITHOUT ROWID;
        CREATE INDEX retry_keys_by_age ON retry_keys (trusted, number);

        CREATE TABLE cursors (
            name TEXT PRIMARY KEY, position INTEGER NOT NULL, topics TEXT NOT NULL, sender BLOB, trusted INTEGER NOT NULL
        ) WITHOUT ROWID;

        -- A number is never used again: it is the message's order on the wire. Expiry is on the outbox clock.
        CREATE TABLE outbox (
            number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, counter INTEGER NOT NULL, expiry INTEGER,
            size INTEGER NOT NULL, topic TEXT NOT NULL, key TEXT, time INTEGER NOT NULL, body BLOB NOT NULL
        );
        CREATE INDEX outbox_by_id ON outbox (run, counter);
        CREATE INDEX outbox_by_expiry ON outbox (expiry) WHERE expiry IS NOT NULL;
        CREATE TABLE outbox_recipients (peer BLOB NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (peer, number)) WITHOUT ROWID;
        CREATE INDEX outbox_recipients_by_number ON outbox_recipients (number);
        CREATE TABLE outbox_state (bytes INTEGER NOT NULL, boot TEXT, uptime INTEGER, wall INTEGER, clock INTEGER);
        INSERT INTO outbox_state (bytes) VALUES (0);

        -- The content is in the spool directory, under the ID.
        CREATE TABLE file_queue (
            run INTEGER NOT NULL, counter INTEGER NOT NULL, peer BLOB NOT NULL, header BLOB NOT NULL, expiry INTEGER,
            UNIQUE (run, counter, peer)
        );
        """,
        """
        ALTER TABLE inbox ADD COLUMN folder INTEGER;
        ALTER TABLE file_queue ADD COLUMN tried INTEGER NOT NULL DEFAULT 0;
        UPDATE file_queue SET tried = 1 WHERE rowid IN (SELECT min(rowid) FROM file_queue GROUP BY peer);

        -- Files that are committed to arrive, until each is in its place and has its message.
        CREATE TABLE arrivals (
            sender BLOB NOT NULL, run INTEGER NOT NULL, counter INTEGER NOT NULL, sender_name TEXT NOT NULL,
            trusted INTEGER NOT NULL, topic TEXT NOT NULL, folder INTEGER NOT NULL, sent_name BLOB NOT NULL,
            directory TEXT NOT NULL, token INTEGER NOT NULL, name BLOB NOT NULL, PRIMARY KEY (sender, run, counter)
        ) WITHOUT ROWID;

        -- What is in the receive directory, under the seq of each one's message.
        CREATE TABLE received_files (
            seq INTEGER PRIMARY KEY, sender BLOB NOT NULL, name BLOB NOT NULL, sent_name BLOB NOT NULL,
            run INTEGER NOT NULL, counter INTEGER NOT NULL, topic TEXT NOT NULL, path BLOB NOT NULL,
            UNIQUE (sender, name)
        );
        REPLACE INTO received_files
            SELECT seq, sender, body, body, run, counter, topic, file FROM inbox WHERE file IS NOT NULL ORDER BY seq;

        -- Each lane of a run has its own mark, and the highest order below that which may have been refused.
        CREATE TABLE lane_marks (
            sender BLOB NOT NULL, lane INTEGER NOT NULL, run INTEGER NOT NULL, last_order INTEGER NOT NULL,
            last_refused INTEGER NOT NULL, trusted INTEGER NOT NULL, last_seq INTEGER NOT NULL,
            PRIMARY KEY (sender, lane, run)
        ) WITHOUT ROWID;
        INSERT INTO lane_marks SELECT sender, 0, run, last_order, 0, trusted, last_seq FROM marks;
        DROP TABLE marks;
        ALTER TABLE lane_marks RENAME TO marks;

        -- Dropping a guest's oldest message must not walk past every trusted peer's.
        CREATE INDEX inbox_of_guests ON inbox (seq) WHERE trusted = 0;

        \(recordTables(named: "value"))

        \(recordTables(named: "fleet"))

        -- The local user who last opened a cursor.
        ALTER TABLE cursors ADD COLUMN owner INTEGER;

        -- The filters of other peers' cursors, each ending in a newline.
        CREATE TABLE cursor_filters (peer BLOB PRIMARY KEY, filters TEXT NOT NULL) WITHOUT ROWID;

        -- The release of peerd that a peer last ran, or empty.
        ALTER TABLE peers ADD COLUMN version TEXT NOT NULL DEFAULT '';
        """,
    ]

    /// What a `ValueTable` works on. It is part of the second migration, and so never changes.
    private static func recordTables(named name: String) -> String {
        """
        -- Whoever has lasting values here, with the totals of their records.
        CREATE TABLE \(name)_writers (
            number INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB NOT NULL UNIQUE, public_key BLOB NOT NULL,
            name TEXT NOT NULL, own INTEGER NOT NULL, vouched_for INTEGER NOT NULL, set_count INTEGER NOT NULL,
            unset_count INTEGER NOT NULL, body_bytes INTEGER NOT NULL, stored_bytes INTEGER NOT NULL,
            digest INTEGER NOT NULL, floor INTEGER NOT NULL, eras BLOB NOT NULL
        );

        -- A record is kept as it travels, and ends with its body. One whose value is unset has no body_bytes.
        CREATE TABLE \(name)_records (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, writer INTEGER NOT NULL, slot INTEGER NOT NULL,
            version INTEGER NOT NULL, fingerprint INTEGER NOT NULL, key TEXT NOT NULL, time INTEGER NOT NULL,
            body_bytes INTEGER, record BLOB NOT NULL
        );
        CREATE INDEX \(name)_records_by_writer ON \(name)_records (writer, slot, version, fingerprint);
        CREATE INDEX \(name)_records_by_key ON \(name)_records (key, version);
        """
    }

    /// Applies all that the database lacks, or none.
    static func migrate(_ database: Database, by migrations: [String]) throws(StoreError) {
        let version = Int(try database.integer("PRAGMA user_version") ?? 0)
        guard version < migrations.count else { return }
        do {
            try database.transaction { () throws(StoreError) in
                for script in migrations[version...] { try database.execute(script) }
                try database.execute("PRAGMA user_version = \(migrations.count)")
            }
        } catch {
            guard version > 0 else { throw error }
            throw StoreError(
                error.kind,
                "it stays in format \(version), as converting it to \(migrations.count) failed: \(error)")
        }
    }
}
