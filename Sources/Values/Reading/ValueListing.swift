import Model
import Store

/// Fills one page of the values, in steps: first the lasting ones, and then those that are held.
package final class ValueListing {
    package struct Page {
        /// In the order of their keys, and the newest of a key first.
        package var values: [Value] = []
        /// Where the next page starts.
        package var next: Int
        package var hasMore = true
    }

    /// Places from here on are those of held values.
    private static let firstHeldPlace = 1 << 48
    private static let overheadBytes = 256
    private static let heldPerStep = 256

    package var isNewestOnly = false
    package var limit = Int.max

    private let log: ChangeLog
    private let lasting: LastingValues
    private let selection: ValueSelection
    private var room: Int
    private var page: Page

    init(_ selection: ValueSelection, after: Int, maxBytes: Int, log: ChangeLog, lasting: LastingValues) {
        self.selection = selection
        self.log = log
        self.lasting = lasting
        room = maxBytes
        page = Page(next: after)
    }

    /// It gives up without a word once `isWanted` is false.
    package func fill(
        isWanted: @escaping () -> Bool, completion: @escaping (Result<Page, StoreError>) -> Void
    ) {
        guard page.hasMore, room > 0, page.values.count < limit else {
            page.values.sort { a, b in
                a.key == b.key ? a.rank > b.rank : a.key.text.utf8.lexicographicallyPrecedes(b.key.text.utf8)
            }
            return completion(.success(page))
        }
        let next = { [self] (failure: StoreError?) in
            if let failure { return completion(.failure(failure)) }
            if isWanted() { fill(isWanted: isWanted, completion: completion) }
        }
        if page.next < Self.firstHeldPlace { addLasting(then: next) } else { addHeld(then: next) }
    }

    /// The `number` of the writer that was asked for. No writer has 0.
    private var writer: Int? { selection.filter.sender.map { lasting.writers[$0]?.number ?? 0 } }

    private func add(_ values: [Value]) {
        page.values += values
        room -= values.reduce(0) { $0 + $1.body.count + Self.overheadBytes }
    }

    private func isBeatenByHeld(_ value: Value) -> Bool {
        isNewestOnly && log.held(value.key).contains { selection.matches($0) && $0.rank > value.rank }
    }

    private func addLasting(then next: @escaping (StoreError?) -> Void) {
        var query = ValueQuery()
        query.keys = selection.filter
        query.writer = writer
        query.isNewestOnly = isNewestOnly
        lasting.read {
            [query, after = page.next, limit = limit - page.values.count, room] table throws(StoreError) in
            try table.page(after: after, of: query, limit: limit, maxBytes: room)
        } completion: { [self] result in
            if case .success(let found) = result {
                add(lasting.values(of: found.values).filter { !isBeatenByHeld($0) })
                page.next = found.hasMore ? found.next : Self.firstHeldPlace
                page.hasMore = found.hasMore || log.heldCount > 0
            }
            next(result.failure)
        }
    }

    private func addHeld(then next: @escaping (StoreError?) -> Void) {
        var found: [Value] = []
        var bytes = 0
        page.hasMore = false
        log.scan(after: page.next - Self.firstHeldPlace) { seq, change in
            if case .set(let value) = change, selection.matches(value), !isBeatenByHeld(value) {
                page.hasMore =
                    bytes >= room || found.count >= min(Self.heldPerStep, limit - page.values.count)
                guard !page.hasMore else { return false }
                found.append(value)
                bytes += value.body.count + Self.overheadBytes
            }
            page.next = Self.firstHeldPlace + seq
            return true
        }
        lasting.read { [keys = isNewestOnly ? found.map(\.key) : [], writer] table throws(StoreError) in
            try keys.map { key throws(StoreError) in try table.newest(key, of: writer) }
        } completion: { [self, found] result in
            if case .success(let rivals) = result {
                let isBeaten = { (index: Int) in
                    rivals[index].map { ($0.version, $0.writer, 0) > found[index].rank } ?? false
                }
                add(found.indices.filter { !isNewestOnly || !isBeaten($0) }.map { found[$0] })
            }
            next(result.failure)
        }
    }
}
