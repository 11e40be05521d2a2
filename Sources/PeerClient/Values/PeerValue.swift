internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// What one writer says is so.
public struct PeerValue: Hashable, Sendable {
    /// Spelt as a topic, such as `status/version`.
    public let key: String
    /// Whose value it is. That may be this machine.
    public let writer: PeerSender
    /// Empty for a value that has gone.
    public let body: Data
    /// Of several writers' values of one key, the one with the highest version is the newest.
    public let version: Int
    /// It is never stored, and goes with the program that holds it.
    public let isHeld: Bool
    /// When this machine learned of it, by its own clock.
    public let time: Date

    /// The body, if that is UTF-8.
    public var text: String? { body.text }

    /// Reads the body as JSON, or fails with ``PeerError/Code/undecodable``.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(PeerError) -> Value {
        try body.decoded(as: type)
    }

    /// Makes a value, for testing what handles one.
    public init(
        _ body: some PeerBody, key: String, writer: PeerSender, version: Int = 1, isHeld: Bool = false
    ) {
        self.key = key
        self.writer = writer
        self.body = body.peerBody
        self.version = version
        self.isHeld = isHeld
        time = Date()
    }

    init(_ value: ValueSummary) {
        key = value.key
        writer = PeerSender(id: value.from.description, name: value.name, isTrusted: value.trusted)
        body = Data(value.body)
        version = Int(clamping: value.version)
        isHeld = value.isHeld
        time = Date(value.time)
    }
}

/// A value that was there when a subscription began, or what has become of one since.
public enum PeerValueChange: Hashable, Sendable {
    /// It has been set, or is held.
    case set(PeerValue)
    /// It has been unset, or is no longer held.
    case gone(PeerValue)
}
