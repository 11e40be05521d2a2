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
package struct ValuePaging: Sendable {
    private let parameters: ValueListParameters
    private var paging = Paging(after: 0)
    private var found: [ValueSummary.Name: (value: ValueSummary, fields: JSONObject)] = [:]

    package init(_ parameters: ValueListParameters) { self.parameters = parameters }

    /// Nil once there are no more pages.
    package var nextCall: Call? {
        guard paging.hasMore else { return nil }
        return Call(Methods.valueList, parameters) { $0.after = paging.after }
    }

    /// In the order of their keys, and the newest of a key first.
    package var values: [(value: ValueSummary, fields: JSONObject)] {
        found.values.sorted { a, b in
            a.value.key.hasSameBytes(as: b.value.key)
                ? a.value.rank > b.value.rank : a.value.key.utf8.lexicographicallyPrecedes(b.value.key.utf8)
        }
    }

    package mutating func take(_ result: JSONObject) throws(CallFailure) {
        for item in try paging.take(Received<ValuesReply>(result)) {
            let value = try item.value
            found[parameters.isNewestOnly ? value.keyAlone : value.identity] = (value, item.fields)
        }
    }
}

extension Client {
    package func listValues(_ fill: (inout ValueListParameters) -> Void) throws(CallFailure) -> [(
        value: ValueSummary, fields: JSONObject
    )] {
        var paging = ValuePaging(ValueListParameters(fill))
        while let next = paging.nextCall { try paging.take(call(next, timeout: replyTimeout)) }
        return paging.values
    }
}
