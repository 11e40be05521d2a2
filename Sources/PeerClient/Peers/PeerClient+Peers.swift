internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials

extension PeerClient {
    /// Describes the daemon on this machine.
    public func status() async throws(PeerError) -> PeerDaemonStatus {
        try await perform("daemon.status", reading: PeerDaemonStatus.init)
    }

    /// The peers that are nearby or connected, by name.
    public func peers(includingAway: Bool = false) async throws(PeerError) -> [Peer] {
        try await perform("peer.list", ["all": includingAway], reading: Peer.all)
    }

    /// Waits until a peer is connected: for ever, unless there is a `timeout`.
    @discardableResult
    public func wait(for peer: String, timeout: Duration? = nil) async throws(PeerError) -> Peer {
        try await perform("peer.wait", ["peer": peer, "timeout": timeout?.timeoutParameter]) {
            guard let peer = try Peer.all(in: $0).first else {
                throw CallFailure.unreadable("it names no peer")
            }
            return peer
        }
    }

    /// Waits until at least `count` peers are connected: for ever, unless there is a `timeout`.
    @discardableResult
    public func wait(forPeerCount count: Int, timeout: Duration? = nil) async throws(PeerError) -> [Peer] {
        try await perform(
            "peer.wait", ["count": count, "timeout": timeout?.timeoutParameter], reading: Peer.all)
    }

    /// Measures the round trip to a peer.
    public func ping(_ peer: String, timeout: Duration? = nil) async throws(PeerError) -> Duration {
        try await perform("peer.ping", ["peer": peer, "timeout": timeout?.timeoutParameter]) {
            try $0.member("rtt")
        }
    }

    /// Meets a peer without discovery, at a host, a `host:port` or a ticket.
    @discardableResult
    public func connect(to address: String, timeout: Duration? = nil) async throws(PeerError) -> Peer {
        try await perform(
            "peer.connect", ["address": address, "timeout": timeout?.timeoutParameter], reading: Peer.one)
    }

    /// Ends the session with a peer. Neither side dials again until a user acts.
    public func disconnect(_ peer: String) async throws(PeerError) {
        try await perform("peer.disconnect", ["peer": peer])
    }

    /// Asks a peer for a session, and returns once it has let us in. Cancelling withdraws the invitation.
    /// - Parameter context: Up to 64 KiB for the other side to decide by.
    @discardableResult
    public func invite(_ peer: String, context: Data = Data(), timeout: Duration? = nil)
        async throws(PeerError) -> Peer
    {
        let params: JSONObject = ["peer": peer, "timeout": timeout?.timeoutParameter]
        return try await perform("peer.invite", params.adding(context, as: "context"), reading: Peer.one)
    }

    /// Accepts an invitation or an offered file, by its ID. That grants no trust.
    public func accept(_ id: String) async throws(PeerError) {
        try await perform("pending.accept", ["id": id])
    }

    /// Declines an invitation or an offered file, by its ID.
    public func decline(_ id: String) async throws(PeerError) {
        try await perform("pending.decline", ["id": id])
    }

    /// Trusts the peer with this full ID. It needs root, or the daemon's own user.
    public func trust(_ id: String) async throws(PeerError) { try await perform("peer.trust", ["peer": id]) }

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
        let start = try await connection.call(
            "pair.start", ["peer": peer, "timeout": timeout?.timeoutParameter])
        let (id, code): (String, String) = try translating {
            (try start.member("peer"), try start.member("code"))
        }
        let result = try await connection.call("pair.confirm", ["peer": id, "match": await confirm(code)])
        return try translating { try Peer.one(in: result) }
    }

    /// Joins a group. This lasts across restarts.
    public func join(_ group: String) async throws(PeerError) {
        try await perform("group.join", ["group": group])
    }

    /// Leaves a group.
    public func leave(_ group: String) async throws(PeerError) {
        try await perform("group.leave", ["group": group])
    }

    /// Replaces the pairs that this machine advertises.
    public func setInfo(_ info: [String: String]) async throws(PeerError) {
        var pairs = JSONObject()
        for (key, value) in info.sorted(by: <) { pairs.append(key, .string(value)) }
        try await perform("daemon.info", ["info": pairs])
    }

    /// Starts or stops telling the network that this machine is here.
    public func setAdvertising(_ isOn: Bool) async throws(PeerError) {
        try await perform("daemon.advertise", ["on": isOn])
    }

    /// Starts or stops looking for peers.
    public func setBrowsing(_ isOn: Bool) async throws(PeerError) {
        try await perform("daemon.browse", ["on": isOn])
    }
}

extension Peer {
    static func one(in fields: JSONObject) throws(CallFailure) -> Peer { Peer(try fields.member("peer")) }

    fileprivate static func all(in fields: JSONObject) throws(CallFailure) -> [Peer] {
        try fields.member("peers", as: [PeerSummary].self).map(Peer.init)
    }
}
