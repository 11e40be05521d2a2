public import FoundationEssentials

/// A question from a peer, which waits for the reply.
public struct PeerRequest: Hashable, Sendable {
    /// Who asks.
    public let sender: PeerSender
    /// The one that was asked, which the responder's filter matches.
    public let topic: String
    /// Up to 16 MiB.
    public let body: Data

    /// The body, if that is UTF-8.
    public var text: String? { body.text }

    /// Reads the body as JSON, or fails with ``PeerError/Code/undecodable``.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(PeerError) -> Value {
        try body.decoded(as: type)
    }

    /// For testing a handler.
    public init(_ body: some PeerBody, from sender: PeerSender, topic: String = "") {
        self.sender = sender
        self.topic = topic
        self.body = body.peerBody
    }
}
