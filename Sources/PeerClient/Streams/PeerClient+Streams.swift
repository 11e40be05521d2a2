internal import ControlClient
internal import ControlProtocol
internal import Model

extension PeerClient {
    /// Opens a byte stream, and returns it once a listener for `name` on the peer has accepted.
    ///
    /// - Parameter timeout: 30 s by default.
    public func openStream(_ name: String, to peer: String, timeout: Duration? = nil) async throws(PeerError)
        -> PeerStream
    {
        let call = Call(Methods.streamOpen) {
            $0.peer = peer
            $0.name = Label(unchecked: name)
            $0.endpoint.needsConfirming = true
            $0.timeout = timeout?.timeoutParameter
        }
        return try await PeerStream(call, at: address)
    }

    /// Listens for streams with this name. Accept or decline each: its opener waits until then.
    ///
    /// - Parameter allowingGuests: Also from peers that this machine does not trust.
    public func incomingStreams(_ name: String, allowingGuests: Bool = false) async throws(PeerError)
        -> PeerSequence<PeerIncomingStream>
    {
        try await listenForStreams(name, nil, [], allowingGuests)
    }

    /// Listens only for the streams of these peers, of which there must be at least one.
    ///
    /// Each name stands for the key that has it now. A guest among them still needs `allowingGuests`.
    public func incomingStreams(_ name: String, from peers: [String], allowingGuests: Bool = false)
        async throws(PeerError) -> PeerSequence<PeerIncomingStream>
    {
        try await listenForStreams(name, peers, [], allowingGuests)
    }

    /// Listens only for the streams of the fleet's members that have this role.
    public func incomingStreams(_ name: String, role: String) async throws(PeerError) -> PeerSequence<
        PeerIncomingStream
    > {
        try await listenForStreams(name, nil, [role], false)
    }

    private func listenForStreams(_ name: String, _ peers: [String]?, _ roles: [String], _ allowsGuests: Bool)
        async throws(PeerError)
        -> PeerSequence<PeerIncomingStream>
    {
        let call = Call(Methods.streamListen) {
            $0.name = Label(unchecked: name)
            $0.audience.from = peers
            $0.audience.roles = roles.map(Label.init(unchecked:))
            $0.audience.allowsGuests = allowsGuests
        }
        return try await follow(call) { event, listener in
            guard case .streamIncoming(let stream) = try event.content else { return nil }
            return PeerIncomingStream(
                sender: PeerSender(stream.caller), id: stream.caller.id, client: self, listener: listener)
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
        let call = Call(Methods.streamAccept) {
            $0.id = id
            $0.endpoint.needsConfirming = true
        }
        return try await PeerStream(call, at: client.address)
    }

    /// Fails the opener with ``PeerError/Code/declined``.
    public func decline() async throws(PeerError) {
        defer { withExtendedLifetime(listener) {} }
        try await client.perform(Methods.streamDecline) { $0.id = id }
    }
}
