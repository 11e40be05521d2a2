import ControlProtocol
import Model

/// An object from the daemon. Its `fields` are as they came, with any that a later daemon has added.
package struct Received<Value: JSONRecord>: Sendable {
    package let fields: JSONObject

    package init(_ fields: JSONObject) { self.fields = fields }

    /// Decodes the fields each time that it is read.
    package var value: Value { get throws(CallFailure) { try fields.decoded() } }

    /// Decodes one member alone.
    func member<Member: JSONConvertible>(_ key: String, as type: Member.Type) throws(CallFailure) -> Member {
        do { return try fields.required(key, as: type) } catch { throw .unreadable(error.message) }
    }
}

extension Received where Value: ItemHolder {
    package var items: [Received<Value.Item>] {
        get throws(CallFailure) {
            let objects = try member(Value.itemsKey, as: [JSONObject].self)
            return objects.map { Received<Value.Item>($0) }
        }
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
