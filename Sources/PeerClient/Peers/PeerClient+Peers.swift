internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials
internal import Model

extension PeerClient {
    /// Describes the daemon on this machine.
    public func status() async throws(PeerError) -> PeerDaemonStatus {
        PeerDaemonStatus(try await perform(Methods.daemonStatus))
    }

    /// The peers that are nearby or connected, by name.
    public func peers(includingAway: Bool = false) async throws(PeerError) -> [Peer] {
        try await perform(Methods.peerList) { $0.includesAway = includingAway }.peers.map(Peer.init)
    }

    /// Waits until a peer is connected: for ever, unless there is a `timeout`.
    @discardableResult
    public func wait(for peer: String, timeout: Duration? = nil) async throws(PeerError) -> Peer {
        let reply = try await perform(Methods.peerWait) {
            $0.peer = peer
            $0.timeout = timeout?.timeoutParameter
        }
        guard let peer = reply.peers.first else { throw PeerError(.unreadable("it names no peer")) }
        return Peer(peer)
    }

    /// Waits until at least `count` peers are connected: for ever, unless there is a `timeout`.
    @discardableResult
    public func wait(forPeerCount count: Int, timeout: Duration? = nil) async throws(PeerError) -> [Peer] {
        try await perform(Methods.peerWait) {
            $0.count = count
            $0.timeout = timeout?.timeoutParameter
        }.peers.map(Peer.init)
    }

    /// Measures the round trip to a peer.
    public func ping(_ peer: String, timeout: Duration? = nil) async throws(PeerError) -> Duration {
        try await perform(Methods.peerPing) {
            $0.peer = peer
            $0.timeout = timeout?.timeoutParameter
        }.rtt
    }

    /// Meets a peer without discovery, at a host, a `host:port` or a ticket.
    @discardableResult
    public func connect(to address: String, timeout: Duration? = nil) async throws(PeerError) -> Peer {
        let reply = try await perform(Methods.peerConnect) {
            $0.address = address
            $0.timeout = timeout?.timeoutParameter
        }
        return Peer(reply.peer)
    }

    /// Ends the session with a peer. Neither side dials again until a user acts.
    public func disconnect(_ peer: String) async throws(PeerError) {
        try await perform(Methods.peerDisconnect) { $0.peer = peer }
    }

    /// Asks a peer for a session, and returns once it has let us in. Cancelling withdraws the invitation.
    /// - Parameter context: Up to 64 KiB for the other side to decide by.
    @discardableResult
    public func invite(_ peer: String, context: Data = Data(), timeout: Duration? = nil)
        async throws(PeerError) -> Peer
    {
        let context = try context.parameter(named: "the context")
        let reply = try await perform(Methods.peerInvite) {
            $0.peer = peer
            $0.context = context
            $0.timeout = timeout?.timeoutParameter
        }
        return Peer(reply.peer)
    }

    /// Accepts an invitation or an offered file, by its ID. That grants no trust.
    public func accept(_ id: String) async throws(PeerError) {
        try await perform(Methods.pendingAccept) { $0.id = id }
    }

    /// Declines an invitation or an offered file, by its ID.
    public func decline(_ id: String) async throws(PeerError) {
        try await perform(Methods.pendingDecline) { $0.id = id }
    }

    /// Trusts the peer with this full ID. It needs root, or the daemon's own user.
    public func trust(_ id: String) async throws(PeerError) {
        try await perform(Methods.peerTrust) { $0.peer = id }
    }

    /// Pairs with a peer whose user starts pairing too, after which each trusts the other.
    /// It needs root, or the daemon's own user.
    ///
    /// - Parameters:
    ///   - timeout: For both sides to start and to confirm: two minutes by default.
    ///   - confirm: Shows the six digits, and returns whether the other machine shows the same.
    @discardableResult
    public func pair(with peer: String, timeout: Duration? = nil, confirm: (_ code: String) async -> Bool)
        async throws(PeerError) -> Peer
    {
        let connection = AsyncConnection(to: address)
        let start = try await perform(Methods.pairStart, on: connection) {
            $0.peer = peer
            $0.timeout = timeout?.timeoutParameter
        }
        let isMatch = await confirm(start.code)
        let reply = try await perform(Methods.pairConfirm, on: connection) {
            $0.peer = start.peer
            $0.isMatch = isMatch
        }
        return Peer(reply.peer)
    }

    /// Joins a group. This lasts across restarts.
    public func join(_ group: String) async throws(PeerError) {
        try await perform(Methods.groupJoin) { $0.group = Label(unchecked: group) }
    }

    /// Leaves a group.
    public func leave(_ group: String) async throws(PeerError) {
        try await perform(Methods.groupLeave) { $0.group = Label(unchecked: group) }
    }

    /// Replaces the pairs that this machine advertises.
    public func setInfo(_ info: [String: String]) async throws(PeerError) {
        var pairs = JSONObject()
        for (key, value) in info.sorted(by: <) { pairs.append(key, .string(value)) }
        let checked = try translating { try DiscoveryInfo(fields: pairs) }
        try await perform(Methods.daemonInfo) { $0.info = checked }
    }

    /// Starts or stops telling the network that this machine is here.
    public func setAdvertising(_ isOn: Bool) async throws(PeerError) {
        try await perform(Methods.daemonAdvertise) { $0.isOn = isOn }
    }

    /// Starts or stops looking for peers.
    public func setBrowsing(_ isOn: Bool) async throws(PeerError) {
        try await perform(Methods.daemonBrowse) { $0.isOn = isOn }
    }
}
