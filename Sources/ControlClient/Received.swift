import ControlProtocol
import Model

/// An object from the daemon. Its `fields` are as they came, with any that a later daemon has added.
package struct Received<Value: JSONRecord>: Sendable {
    package private(set) var fields: JSONObject

    package init(_ fields: JSONObject) { self.fields = fields }

    /// Decodes the fields each time that it is read.
    package var value: Value { get throws(CallFailure) { try fields.decoded() } }
}

extension Received where Value: ItemHolder {
    package var items: [Received<Value.Item>] {
        get throws(CallFailure) {
            do {
                return try fields.required(Value.itemsKey, as: [JSONObject].self).map { .init($0) }
            } catch {
                throw .unreadable(error.message)
            }
        }
    }

    package mutating func keepItems(where isKept: (Value.Item) -> Bool) throws {
        fields[Value.itemsKey] = try items.filter { try isKept($0.value) }.map(\.fields).json
    }
}

extension JSONObject {
    /// For what the daemon sent, where a wrong shape is its fault and not the user's.
    package func decoded<Value: JSONRecord>(as _: Value.Type = Value.self) throws(CallFailure) -> Value {
        do { return try Value(fields: self) } catch { throw .unreadable(error.message) }
    }
}

extension CallFailure {
    package static func unreadable(_ reason: String) -> CallFailure {
        CallFailure(PeerError(.protocolError, "cannot understand the daemon's answer: \(reason)"))
    }

    /// What became of each recipient, if the call was a send.
    package var outcomes: [SendOutcome] { (try? SendReply(fields: details))?.results ?? [] }
}
