import Model

package struct JSONObject: Hashable, Sendable, ExpressibleByDictionaryLiteral {
    package struct Member: Hashable, Sendable {
        package let key: String
        package var value: JSON
    }

    package private(set) var members: [Member] = []

    package init() {}

    init(capacity: Int) { members.reserveCapacity(capacity) }

    /// A nil value is written as null.
    package init(dictionaryLiteral pairs: (String, (any JSONConvertible)?)...) {
        members = pairs.map { Member(key: $0, value: $1?.json ?? .null) }
    }

    /// Reading gives the last member with the key. Assigning nil removes it.
    package subscript(key: String) -> JSON? {
        get { members.last { $0.key.hasSameBytes(as: key) }?.value }
        set {
            members.removeAll { $0.key.hasSameBytes(as: key) }
            if let newValue { append(key, newValue) }
        }
    }

    package mutating func append(_ key: String, _ value: JSON) {
        members.append(Member(key: key, value: value))
    }

    package func appending(_ other: JSONObject) -> JSONObject {
        var result = self
        result.members += other.members
        return result
    }

    package var withoutNulls: JSONObject {
        var result = self
        result.members.removeAll { $0.value == .null }
        return result
    }

    /// Nil if the member is missing or null.
    package func optional<Value: JSONConvertible>(_ key: String, as _: Value.Type = Value.self)
        throws(PeerError) -> Value?
    {
        guard let value = self[key] else { return nil }
        if case .null = value { return nil }
        do {
            return try Value(json: value)
        } catch {
            throw PeerError(error.name, "\(key.quoted): \(error.message)")
        }
    }

    package func required<Value: JSONConvertible>(_ key: String, as _: Value.Type = Value.self)
        throws(PeerError) -> Value
    {
        guard let value: Value = try optional(key) else { throw .invalid("\(key.quoted) is missing") }
        return value
    }
}
