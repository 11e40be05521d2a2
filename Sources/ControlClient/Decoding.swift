import ControlProtocol
import Model

extension CallFailure {
    package static func unreadable(_ reason: String) -> CallFailure {
        CallFailure(PeerError(.protocolError, "cannot understand the daemon's answer: \(reason)"))
    }

    /// What became of each recipient, if the call was a send.
    package var outcomes: [SendOutcome] { (try? details.optional("results")) ?? [] }
}

/// For what the daemon sent, where a wrong shape is its fault and not the user's.
extension JSONObject {
    package func member<Value: JSONConvertible>(_ key: String, as _: Value.Type = Value.self)
        throws(CallFailure) -> Value
    {
        do { return try required(key) } catch { throw .unreadable(error.message) }
    }

    package func memberIfPresent<Value: JSONConvertible>(_ key: String, as _: Value.Type = Value.self)
        throws(CallFailure) -> Value?
    {
        do { return try optional(key) } catch { throw .unreadable(error.message) }
    }

    /// From `KEY` or `KEY_base64`.
    package func bytesIfPresent(_ key: String) throws(CallFailure) -> [UInt8]? {
        do { return try bytes(key) } catch { throw .unreadable(error.message) }
    }

    package func decoded<Value: JSONRecord>(as _: Value.Type = Value.self) throws(CallFailure) -> Value {
        do { return try Value(fields: self) } catch { throw .unreadable(error.message) }
    }
}
