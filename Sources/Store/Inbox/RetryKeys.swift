import Model

/// The keys that senders have put on messages so that a retry is stored once. The oldest are forgotten.
struct RetryKeys {
    private static let trustedKeys: Int64 = 262_144
    private static let guestKeys: Int64 = 16_384

    let database: Database
    let sender: Sender

    func contains(_ key: String) throws(StoreError) -> Bool {
        try database.integer(
            "SELECT 1 FROM retry_keys WHERE sender = ? AND key = ?", .blob(sender.id.bytes), .text(key))
            != nil
    }

    func insert(_ key: String) throws(StoreError) {
        let share = Database.Value.bool(sender.isTrusted)
        let number =
            (try database.integer("SELECT max(number) FROM retry_keys WHERE trusted = ?", share) ?? 0) + 1
        try database.run(
            "INSERT INTO retry_keys VALUES (?, ?, ?, ?)", .blob(sender.id.bytes), .text(key), share,
            .integer(number))
        try database.run(
            "DELETE FROM retry_keys WHERE trusted = ? AND number <= ?", share,
            .integer(number - (sender.isTrusted ? Self.trustedKeys : Self.guestKeys)))
    }
}
