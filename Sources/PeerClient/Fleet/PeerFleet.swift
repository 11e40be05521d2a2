internal import ControlClient
internal import ControlProtocol
internal import Model

extension PeerClient {
    /// The calls that make, join and change a fleet.
    public var fleet: PeerFleet { PeerFleet(client: self) }

    /// Whether this machine would allow it.
    ///
    /// - Parameters:
    ///   - who: A peer, or what a rule starts with, such as `role:kiosk` or `user:till`.
    ///   - action: `send`, `file`, `request`, `stream`, `set` or `read`.
    public func allows(_ who: String, to action: String, on topic: String) async throws(PeerError) -> Bool {
        try await perform(Methods.ruleCheck) {
            $0.who = who
            $0.action = action
            $0.topic = Topic(unchecked: topic)
        }.isAllowed
    }
}

/// This machine's fleet. All but ``members()`` and ``rules()`` need root or the daemon's own user, and a
/// change needs the signing key.
public struct PeerFleet: Sendable {
    fileprivate let client: PeerClient

    /// Makes a fleet, with this machine as its administrator, and returns its ID.
    @discardableResult
    public func create(_ name: String) async throws(PeerError) -> String {
        try await client.perform(Methods.fleetCreate) { $0.name = DisplayName(unchecked: name) }.fleet.id
            .description
    }

    /// Returns a token with which machines can join. Its ID is its first 8 characters.
    public func makeToken(roles: [String] = [], uses: Int = 1, ttl: Duration? = nil) async throws(PeerError)
        -> String
    {
        try await client.perform(Methods.fleetToken) {
            $0.roles = roles.map(Label.init(unchecked:))
            $0.uses = uses
            $0.ttl = ttl?.parameter
        }.token
    }

    /// Nobody can join with the token afterwards. Those who have joined stay.
    public func withdrawToken(_ id: String) async throws(PeerError) {
        try await client.perform(Methods.fleetWithdraw) { $0.id = id }
    }

    /// Joins through an administrator's machine, and returns the name that this machine has been given.
    @discardableResult
    public func join(token: String, timeout: Duration? = nil) async throws(PeerError) -> String {
        try await client.perform(Methods.fleetJoin) {
            $0.token = token
            $0.timeout = timeout?.timeoutParameter
        }.name
    }

    /// Forgets the fleet on this machine. One that has the signing key must be told to discard it.
    public func leave(discardingKey: Bool = false) async throws(PeerError) {
        try await client.perform(Methods.fleetLeave) { $0.discardsKey = discardingKey }
    }

    /// By name, and then the keys that have been removed.
    public func members() async throws(PeerError) -> [PeerMember] {
        try await client.perform(Methods.fleetList).members.map(PeerMember.init)
    }

    /// Enrols the key with this full ID, with no token.
    @discardableResult
    public func add(_ id: String, roles: [String] = []) async throws(PeerError) -> PeerMember {
        guard let peer = PeerID(id) else {
            throw PeerError(code: .invalidParams, message: "that is not a full peer ID")
        }
        let reply = try await client.perform(Methods.fleetAdd) {
            $0.peer = peer
            $0.roles = roles.map(Label.init(unchecked:))
        }
        return PeerMember(reply.member)
    }

    /// Replaces all of a member's roles.
    public func setRoles(of member: String, to roles: [String]) async throws(PeerError) {
        try await client.perform(Methods.fleetRole) {
            $0.peer = member
            $0.roles = roles.map(Label.init(unchecked:))
        }
    }

    /// The name must be one that no other member has.
    public func rename(_ member: String, to name: String) async throws(PeerError) {
        try await client.perform(Methods.fleetRename) {
            $0.peer = member
            $0.name = DisplayName(unchecked: name)
        }
    }

    /// Removes it for good, and withdraws the token that it joined with.
    public func remove(_ member: String) async throws(PeerError) {
        try await client.perform(Methods.fleetRemove) { $0.peer = member }
    }

    /// The `Allow=` lines.
    public func rules() async throws(PeerError) -> String {
        try await client.perform(Methods.fleetRules).rules
    }

    /// If any line is wrong, the old rules stay.
    public func setRules(_ lines: String) async throws(PeerError) {
        try await client.perform(Methods.fleetRules) { $0.rules = Array(lines.utf8) }
    }

    /// The signing key, in PEM. Whoever has it controls the fleet.
    public func exportKey() async throws(PeerError) -> String {
        try await client.perform(Methods.fleetExport).key
    }

    /// Makes this machine an administrator of the key's fleet.
    public func importKey(_ key: String) async throws(PeerError) {
        try await client.perform(Methods.fleetImport) { $0.key = key }
    }
}
