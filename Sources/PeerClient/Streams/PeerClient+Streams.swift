internal import ControlClient
internal import ControlProtocol

extension PeerClient {
    /// Opens a byte stream, and returns it once a listener for `name` on the peer has accepted.
    ///
    /// - Parameter timeout: 30 s by default.
    public func openStream(_ name: String, to peer: String, timeout: Duration? = nil) async throws(PeerError)
        -> PeerStream
    {
        try await PeerStream(
            "stream.open", ["peer": peer, "name": name, "timeout": timeout?.timeoutParameter], at: address)
    }

    /// Listens for streams with this name. Accept or decline each: its opener waits until then.
    ///
    /// - Parameter allowingGuests: Also from peers that this machine does not trust.
    public func incomingStreams(_ name: String, allowingGuests: Bool = false) async throws(PeerError)
        -> PeerSequence<PeerIncomingStream>
    {
        try await listenForStreams(["name": name, "guests": allowingGuests])
    }

    /// Listens only for the streams of these peers, of which there must be at least one.
    ///
    /// Each name stands for the key that has it now. A guest among them still needs `allowingGuests`.
    public func incomingStreams(_ name: String, from peers: [String], allowingGuests: Bool = false)
        async throws(PeerError) -> PeerSequence<PeerIncomingStream>
    {
        try await listenForStreams(["name": name, "guests": allowingGuests, "from": peers])
    }

    private func listenForStreams(_ params: JSONObject) async throws(PeerError)
        -> PeerSequence<PeerIncomingStream>
    {
        try await follow("stream.listen", params) { fields, listener in
            guard try fields.member("type") == EventType.streamIncoming.rawValue else { return nil }
            return PeerIncomingStream(
                sender: try PeerSender(fields), id: try fields.member("id"), client: self, listener: listener)
        }
    }
}

/// A stream that a peer wants to open.
public struct PeerIncomingStream: Sendable {
    /// Who opens it.
    public let sender: PeerSender

    fileprivate let id: String
    fileprivate let client: PeerClient
    /// Held because the daemon refuses the streams that wait once their listener has gone.
    fileprivate let listener: AsyncConnection

    /// Starts the stream, which then no longer depends on the listener.
    public func accept() async throws(PeerError) -> PeerStream {
        defer { withExtendedLifetime(listener) {} }
        return try await PeerStream("stream.accept", ["id": id], at: client.address)
    }

    /// Fails the opener with ``PeerError/Code/declined``.
    public func decline() async throws(PeerError) {
        defer { withExtendedLifetime(listener) {} }
        try await client.perform("stream.decline", ["id": id])
    }
}
