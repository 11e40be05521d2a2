import Model

package protocol JSONConvertible {
    init(json: JSON) throws(PeerError)
    var json: JSON { get }
}

/// A value that travels as an object. Members that it does not know are ignored.
package protocol JSONRecord: JSONConvertible {
    init(fields: JSONObject) throws(PeerError)
    var fields: JSONObject { get }
}

extension JSONRecord {
    package init(json: JSON) throws(PeerError) { try self.init(fields: JSONObject(json: json)) }
    package var json: JSON { .object(fields) }
}

/// A value that travels as its raw string, and has few enough of them to list in an error.
package protocol JSONChoice: JSONConvertible, CaseIterable, RawRepresentable<String> {}

extension JSONChoice {
    package init(json: JSON) throws(PeerError) {
        guard let value = Self(rawValue: try String(json: json)) else {
            throw .expected("one of " + Self.allCases.map(\.rawValue).joined(separator: ", "), got: json)
        }
        self = value
    }
    package var json: JSON { .string(rawValue) }
}

extension PeerError {
    static func expected(_ kind: String, got value: JSON) -> PeerError {
        .invalid("expected \(kind), not \(value.summary)")
    }
}

extension JSON: JSONConvertible {
    package init(json: JSON) { self = json }
    package var json: JSON { self }
}

extension JSONObject: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        guard case .object(let object) = json else { throw .expected("an object", got: json) }
        self = object
    }
    package var json: JSON { .object(self) }
}

extension Bool: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        guard case .bool(let value) = json else { throw .expected("true or false", got: json) }
        self = value
    }
    package var json: JSON { .bool(self) }
}

/// Every integer in the protocol is a count or a position, so none is negative.
extension Int64: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        var value: Int64?
        if case .integer(let integer) = json { value = integer }
        if case .number(let number) = json { value = Int64(exactly: number) }
        guard let value, value >= 0 else { throw .expected("a whole number from 0 up", got: json) }
        self = value
    }
    package var json: JSON { .integer(self) }
}

extension Int: JSONConvertible {
    package init(json: JSON) throws(PeerError) { self.init(clamping: try Int64(json: json)) }
    package var json: JSON { .integer(Int64(self)) }
}

extension Double: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        switch json {
        case .integer(let value): self = Double(value)
        case .number(let value): self = value
        default: throw .expected("a number", got: json)
        }
    }
    package var json: JSON { .number(self) }
}

extension String: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        guard case .string(let text) = json else { throw .expected("a string", got: json) }
        self = text
    }
    package var json: JSON { .string(self) }
}

/// A lone value reads as a list of one.
extension Array: JSONConvertible where Element: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        guard case .array(let items) = json else {
            self = [try Element(json: json)]
            return
        }
        self = try items.map { item throws(PeerError) in try Element(json: item) }
    }
    package var json: JSON { .array(map { $0.json }) }
}

extension Duration: JSONConvertible {
    package init(json: JSON) throws(PeerError) {
        guard let seconds = try? Double(json: json), let duration = Duration(seconds: seconds) else {
            throw .expected("a number of seconds, from 0 to ten years", got: json)
        }
        self = duration
    }
    package var json: JSON { .number(inSeconds) }
}
