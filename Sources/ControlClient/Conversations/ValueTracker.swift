import ControlProtocol
import Model

/// Stands between the events about values and a reader that may be slow, or may outlive the daemon. The
/// reader is told only what differs from what it was last told.
package struct ValueTracker: Sendable {
    private typealias Entry = (value: ValueSummary, event: DaemonEvent)

    private let isNewestOnly: Bool
    /// These three go by what the reader follows: each writer's value, or else each key's newest.
    private var present: [ValueSummary.Name: [ValueSummary.Name: Entry]] = [:]
    private var told: [ValueSummary.Name: ValueSummary] = [:]
    /// With the event by which it went, if it did.
    private var changed: [ValueSummary.Name: DaemonEvent?] = [:]
    private var order = Queue<ValueSummary.Name>()

    package init(isNewestOnly: Bool) { self.isNewestOnly = isNewestOnly }

    /// Returns false for an event of another type.
    package mutating func take(_ event: DaemonEvent) throws(CallFailure) -> Bool {
        guard event.type?.isOfValues == true else { return false }
        let value: ValueSummary = try event.fields.decoded()
        note(value, as: event.type == .value ? event : nil, gone: event.type == .value ? nil : event)
        return true
    }

    /// Call after events may have been missed, with the values that there are now.
    package mutating func dropAll(but names: Set<ValueSummary.Name>) {
        for entry in present.values.flatMap(\.values) where !names.contains(entry.value.identity) {
            note(entry.value, as: nil, gone: nil)
        }
    }

    /// The next thing to tell the reader, which is then taken to know it.
    package mutating func next() throws(CallFailure) -> DaemonEvent? {
        while let name = order.popFirst() {
            let gone = changed.removeValue(forKey: name) ?? nil
            let current = present[name]?.values.max { $0.value.rank < $1.value.rank }
            let old = told[name]
            told[name] = current?.value
            if let (value, event) = current {
                guard let old, old.rank == value.rank, old.body == value.body else { return event }
            } else if var old {
                if let gone { return gone }
                old.body = []
                return try DaemonEvent(EventType.valueGone.event(old))
            }
        }
        return nil
    }

    private mutating func note(_ value: ValueSummary, as event: DaemonEvent?, gone: DaemonEvent?) {
        let name = isNewestOnly ? value.keyAlone : value.identity
        present[name, default: [:]][value.identity] = event.map { (value, $0) }
        if present[name]?.isEmpty == true { present[name] = nil }
        if changed.updateValue(gone, forKey: name) == nil { order.append(name) }
    }
}
