import ControlProtocol
import Model

extension ValueSummary {
    /// A writer may have both a lasting and a held value under one key.
    package struct Name: Hashable, Sendable {
        let key: Topic
        let writer: PeerID?
        let isHeld: Bool
    }

    package var identity: Name { Name(key: Topic(unchecked: key), writer: from, isHeld: isHeld) }

    /// The same for every value of its key.
    var keyAlone: Name { Name(key: Topic(unchecked: key), writer: nil, isHeld: false) }
}

/// Gathers the pages of `value.list`. A value that changes meanwhile comes twice, and the later one counts.
/// Values may be many and large, so it holds only what `keep` makes of each.
package struct ValuePaging<Kept> {
    private let parameters: ValueListParameters
    private let keep: (ValueSummary, JSONObject) -> Kept
    private var paging = Paging(after: 0)
    private var found: [ValueSummary.Name: (rank: (Int64, PeerID, Int), kept: Kept)] = [:]

    package init(_ parameters: ValueListParameters, keep: @escaping (ValueSummary, JSONObject) -> Kept) {
        self.parameters = parameters
        self.keep = keep
    }

    /// Nil once there are no more pages.
    package var nextCall: Call? {
        guard paging.hasMore else { return nil }
        return Call(Methods.valueList, parameters) { $0.after = paging.after }
    }

    /// In the order of their keys, and the newest of a key first.
    package var values: [Kept] {
        found.sorted { a, b in
            a.key.key == b.key.key
                ? a.value.rank > b.value.rank
                : a.key.key.text.utf8.lexicographicallyPrecedes(b.key.key.text.utf8)
        }.map { $0.value.kept }
    }

    package mutating func take(_ result: JSONObject) throws(CallFailure) {
        for item in try paging.take(Received<ValuesReply>(result)) {
            let value = try item.value
            found[parameters.isNewestOnly ? value.keyAlone : value.identity] = (
                value.rank, keep(value, item.fields)
            )
        }
    }
}

extension Client {
    package func listValues(_ fill: (inout ValueListParameters) -> Void) throws(CallFailure) -> [(
        value: ValueSummary, fields: JSONObject
    )] {
        try listValues(keeping: { ($0, $1) }, fill)
    }

    package func listValues<Kept>(
        keeping keep: @escaping (ValueSummary, JSONObject) -> Kept,
        _ fill: (inout ValueListParameters) -> Void
    ) throws(CallFailure) -> [Kept] {
        var paging = ValuePaging(ValueListParameters(fill), keep: keep)
        while let next = paging.nextCall { try paging.take(call(next, timeout: replyTimeout)) }
        return paging.values
    }
}
