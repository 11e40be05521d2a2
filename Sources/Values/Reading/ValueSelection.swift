import Model
import Store

/// Which values a reader wants.
package struct ValueSelection {
    /// Its topics are filters for the keys.
    package var filter: MessageFilter
    package var allowsGuests: Bool

    package init(filter: MessageFilter, allowsGuests: Bool) {
        self.filter = filter
        self.allowsGuests = allowsGuests
    }

    func matches(_ value: Value) -> Bool {
        (value.isTrusted || allowsGuests)
            && filter.matches(sender: value.writer, isTrusted: value.isTrusted, topic: value.key.text)
    }
}

extension LastingValues {
    /// Leaves out those that are no longer kept.
    func values(of all: [StoredValue]) -> [Value] {
        all.compactMap { stored in
            guard let writer = writer(numbered: stored.writer), keptKeys(of: writer).admits(key: stored.key),
                let body = stored.body
            else {
                return nil
            }
            return Value(
                writer: writer.id, key: stored.key, body: body, version: stored.version, isHeld: false,
                time: stored.time)
        }
    }
}
