/// The statements that add rows to one table. One statement for many rows is several times
/// faster than one for each.
struct Insertion {
    static let rowsPerStatement = 64

    fileprivate let one: String
    fileprivate let many: String

    init(into table: StaticString, row: StaticString) {
        // A failure rolls back the whole transaction anyway, so SQLite need keep no journal of the statement.
        one = "INSERT OR FAIL INTO \(table) VALUES \(row)"
        many = one + String(repeating: ", \(row)", count: Self.rowsPerStatement - 1)
    }
}

extension Database {
    /// Call it inside a transaction. `bind` appends the values of one row.
    func insert<Item>(_ items: [Item], by insertion: Insertion, bind: (Item, inout [Value]) -> Void)
        throws(StoreError)
    {
        var rest = items[...]
        var values: [Value] = []
        while !rest.isEmpty {
            let count = rest.count >= Insertion.rowsPerStatement ? Insertion.rowsPerStatement : 1
            values.removeAll(keepingCapacity: true)
            for item in rest.prefix(count) { bind(item, &values) }
            try scan(count == 1 ? insertion.one : insertion.many, values) { _ in true }
            rest = rest.dropFirst(count)
        }
    }
}
