import Model
import Store

/// A subscriber's place among the values: first the present ones, and then changes. It holds nothing for a
/// subscriber that is behind, which gets only the newest of each value.
package final class ValueReader {
    /// Each change is taken to need this much of a subscriber's room, beyond its body.
    private static let overheadBytes = 256
    private static let maxLookedAt = 4096

    /// Called when there may be more to take.
    package var onChange: (() -> Void)?

    private let log: ChangeLog
    private let lasting: LastingValues
    /// What had gone before this is of no interest.
    private let start: Int
    private var logPosition = 0
    private var lastingPosition = 0
    private var hasReadPresent: Bool

    init(log: ChangeLog, lasting: LastingValues) {
        self.log = log
        self.lasting = lasting
        start = log.lastSeq
        hasReadPresent = lasting.lastSeq == 0
    }

    /// It no longer needs what has gone up to here.
    var goneThrough: Int { max(start, logPosition) }

    package var hasLasting: Bool { lastingPosition < lasting.lastSeq }

    /// A held value comes after the lasting one of its key that was there before it.
    package var hasRecent: Bool { hasReadPresent && logPosition < log.lastSeq }

    /// Takes held values, and values that have gone. `hasMissed` if some of the latter have been forgotten.
    package func takeRecent(_ selection: ValueSelection, maxBytes: Int) -> (
        changes: [ValueChange], hasMissed: Bool
    ) {
        let hasMissed = goneThrough < log.lostThrough
        var changes: [ValueChange] = []
        var bytes = 0
        var lookedAt = 0
        var next = log.lastSeq
        log.scan(after: logPosition) { seq, change in
            guard bytes < maxBytes, lookedAt < Self.maxLookedAt else {
                next = seq - 1
                return false
            }
            lookedAt += 1
            if case .gone = change, seq <= start { return true }
            guard selection.matches(change.value) else { return true }
            changes.append(change)
            bytes += change.value.body.count + Self.overheadBytes
            return true
        }
        logPosition = next
        return (changes, hasMissed)
    }

    /// Takes one step through the lasting values. Call it only while no other call of it is under way.
    /// `selection` is asked for when they have been read.
    package func readLasting(
        keys: MessageFilter, maxBytes: Int, selection: @escaping () -> ValueSelection,
        completion: @escaping (Result<[ValueChange], StoreError>) -> Void
    ) {
        var query = ValueQuery()
        query.keys = keys
        lasting.read { [query, lastingPosition] table throws(StoreError) in
            try table.page(after: lastingPosition, of: query, limit: .max, maxBytes: maxBytes)
        } completion: { [self] result in
            if case .success(let page) = result {
                // The records that came last may have been deleted since.
                lastingPosition = page.hasMore ? page.next : max(page.next, lasting.lastSeq)
                hasReadPresent = hasReadPresent || !page.hasMore
            }
            completion(
                result.map { lasting.values(of: $0.values).filter(selection().matches).map(ValueChange.set) })
        }
    }
}
