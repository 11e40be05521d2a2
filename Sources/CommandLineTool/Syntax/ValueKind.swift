import ControlProtocol
import Model

/// What an argument or an option's value is: how it is checked, and what a shell could offer for it.
enum ValueKind: Sendable {
    case peer, peerID, address, path, command, eventType, topic, topicFilter, key, infoPair, number, duration
    case text, onOrOff, delivery
    case label, tcpAddress, action
    /// Taken exactly, UTF-8 or not.
    case bytes
    /// Also taken exactly. As a value, a `fileName` is in base64.
    case anyPath, fileName

    /// The value as `Invocation` keeps it. Null for `bytes`.
    func parse(_ word: [UInt8]) throws(PeerError) -> JSON {
        let text = String(decoding: word, as: UTF8.self)
        guard [.bytes, .anyPath, .fileName].contains(self) || text.utf8.elementsEqual(word) else {
            throw .invalid("\"\(word.prefix(100).escaped)\" is not UTF-8")
        }
        switch self {
        case .bytes: return .null
        case .fileName: return .string(Base64.encode(try FileName(word).bytes))
        case .duration: return try Duration(parsing: text).json
        case .number:
            guard let number = Int(text), number >= 0 else {
                throw .invalid("\(text.quoted) is not a whole number from 0 up")
            }
            return number.json
        case .peer, .address, .path, .anyPath, .eventType, .command:
            guard !text.isEmpty else { throw .invalid("it is empty") }
        case .peerID:
            guard PeerID(text) != nil else {
                throw .invalid(
                    "\(text.quoted) is not a full peer ID; run `peerctl id` on that peer for all 52 characters"
                )
            }
        case .text: break
        case .onOrOff:
            guard text == "on" || text == "off" else {
                throw .invalid("\(text.quoted) is not a choice; use on or off")
            }
        case .delivery: _ = try Delivery(json: .string(text))
        case .label: _ = try Label(text)
        case .action: _ = try Rule.Action(spelt: text)
        case .tcpAddress: _ = try TCPAddress(text)
        case .topic: _ = try Topic(text)
        case .topicFilter: _ = try TopicFilter(text)
        case .key: _ = try Topic(key: text)
        case .infoPair:
            do { _ = try DiscoveryInfo.Pair(text) } catch { throw .invalid(error.message) }
        }
        return .string(text)
    }
}
