public import FoundationEssentials

/// What can be sent as the body of a message, a request or a reply: `Data`, or a `String` as UTF-8.
public protocol PeerBody {
    /// The bytes to send.
    var peerBody: Data { get }
}

extension Data: PeerBody {
    public var peerBody: Data { self }
}

extension String: PeerBody {
    public var peerBody: Data { Data(utf8) }
}
