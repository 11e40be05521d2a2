internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// A message that has arrived.
public struct PeerMessage: Identifiable, Hashable, Sendable {
    /// The sender's ID for it, which is the same each time that it is read.
    public let id: String
    /// Its place in the inbox. Only a stored message has one.
    public let seq: Int?
    /// Who sent it.
    public let sender: PeerSender
    /// Empty if the sender gave none.
    public let topic: String
    /// Never `queued`: a queued message arrives as a stored one.
    public let delivery: PeerDelivery
    /// For a message that announces a file, the file's name.
    public let body: Data
    /// When it arrived, by this machine's clock.
    public let time: Date
    /// The file or folder that it announces, if any.
    public let file: PeerFile?

    /// The body, if that is UTF-8.
    public var text: String? { body.text }

    /// Reads the body as JSON, or fails with ``PeerError/Code/undecodable``.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(PeerError) -> Value {
        try body.decoded(as: type)
    }

    /// Makes a stored message, for testing what handles one.
    public init(_ body: some PeerBody, from sender: PeerSender, topic: String = "", seq: Int = 1) {
        id = "0-\(seq)"
        self.seq = seq
        self.sender = sender
        self.topic = topic
        self.body = body.peerBody
        delivery = .stored
        time = Date()
        file = nil
    }

    init(_ message: ReceivedMessage) {
        id = message.id
        seq = message.seq
        sender = PeerSender(id: message.from.description, name: message.name, isTrusted: message.trusted)
        topic = message.topic
        delivery = PeerDelivery(kind: message.delivery)
        body = Data(message.body)
        time = Date(message.time)
        file = message.file.map { [sender] in
            PeerFile(
                pathBytes: $0.path, senderID: sender.id, isFolder: $0.isFolder, topic: message.topic,
                isGone: $0.isGone, seq: message.seq)
        }
    }
}
