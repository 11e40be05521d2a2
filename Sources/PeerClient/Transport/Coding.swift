internal import FoundationEssentials
internal import Model

extension Data {
    init(encoding value: some Encodable) throws(PeerError) {
        do { self = try JSONEncoder().encode(value) } catch {
            throw PeerError(code: .invalidParams, message: "cannot encode the value as JSON: \(error)")
        }
    }

    var text: String? { String(validating: self, as: UTF8.self) }

    /// Refuses a body that is too large before spending time on it.
    func parameter(named name: String = "the body") throws(PeerError) -> [UInt8] {
        guard count <= Limits.messageBytes else { throw PeerError(.overMessageLimit(name)) }
        return Array(self)
    }

    func decoded<Value: Decodable>(as type: Value.Type) throws(PeerError) -> Value {
        do { return try JSONDecoder().decode(type, from: self) } catch {
            // The decoder quotes the sender's text.
            throw PeerError(code: .undecodable, message: "the body is no \(type): " + "\(error)".printable)
        }
    }
}

extension Date {
    init(_ time: Timestamp) { self.init(timeIntervalSince1970: Double(time.unixMilliseconds) / 1000) }
}
