import Model

/// A setting that a user has changed at run time.
package struct Override: Hashable, Sendable {
    package let key: String
    /// What the configuration said at the time. The override lapses when that changes.
    package let configured: String
    package let value: String

    package init(key: String, configured: String, value: String) {
        (self.key, self.configured, self.value) = (key, configured, value)
    }

    package static func == (a: Override, b: Override) -> Bool {
        a.key == b.key && a.configured.hasSameBytes(as: b.configured) && a.value.hasSameBytes(as: b.value)
    }
}

package struct OverrideTable {
    let database: Database

    package func all() throws(StoreError) -> [Override] {
        try database.rows("SELECT * FROM overrides") {
            Override(key: $0.text(0), configured: $0.text(1), value: $0.text(2))
        }
    }

    package func replaceAll(with overrides: [Override]) throws(StoreError) {
        try database.transaction { () throws(StoreError) in
            try database.run("DELETE FROM overrides")
            for it in overrides {
                try database.run(
                    "INSERT INTO overrides VALUES (?, ?, ?)", .text(it.key), .text(it.configured),
                    .text(it.value))
            }
        }
    }
}
