import Linux
import Mesh
import Model
import Runtime
import Session

/// The user behind one control connection, and what `Policy` lets it do.
final class LocalUser {
    /// Stands for something that goes on, such as a stream. While it is kept, a change of the
    /// rules can revoke it.
    final class Permit {
        fileprivate let holds: () -> Bool
        fileprivate let revoke: () -> Void
        private let user: LocalUser
        private let number: Int

        fileprivate init(
            of user: LocalUser, number: Int, holds: @escaping () -> Bool, revoke: @escaping () -> Void
        ) {
            self.user = user
            self.number = number
            self.holds = holds
            self.revoke = revoke
        }

        deinit { user.permits[number] = nil }
    }

    /// Each costs a comparison with every filter of the user's rules.
    private static let maxOpenFilters = 256

    let account: Accounts.User
    private(set) var grants: Grants

    private var permits: [Int: () -> Permit?] = [:]
    private var lastNumber = 0

    private let log: (String) -> Void

    init(_ account: Accounts.User, policy: Policy, log: @escaping (String) -> Void) {
        self.account = account
        self.log = log
        grants = policy.grants(of: account, daemonUser: Process.user)
    }

    var id: UInt32 { account.id }
    var isPrivileged: Bool { Policy.isPrivileged(user: id, daemonUser: Process.user) }
    var isLimited: Bool { !grants.isUnlimited }

    func may(_ action: Rule.Action, on topic: String) -> Bool { grants[action].matches(topic) }

    func require(_ action: Rule.Action, on topic: String) throws(PeerError) {
        guard may(action, on: topic) else { throw refusal(action, on: topic) }
    }

    func requirePrivilege(for deed: String) throws(PeerError) {
        guard !isPrivileged else { return }
        throw PeerError(.permissionDenied, "that needs root or the daemon's own user; try sudo (\(deed))")
    }

    func requireWholeMachine(for deed: String) throws(PeerError) {
        guard isLimited else { return }
        throw PeerError(
            .notAllowed,
            "rules hold the user \(id) to some topics, and \(deed) concerns the whole machine; try sudo")
    }

    /// Cuts a reader's filters down to what the user may read. No filters stand for
    /// everything, here as there.
    func narrow(_ filters: [TopicFilter]) throws(PeerError) -> [TopicFilter] {
        let scope = grants[.read]
        guard !scope.isEverything else { return filters }
        guard filters.count(where: { $0.exactTopic == nil }) <= Self.maxOpenFilters else {
            throw PeerError(
                .tooLarge, "a user whom rules name may give \(Self.maxOpenFilters) filters with a \"*\"")
        }
        var narrowed: [TopicFilter] = []
        for filter in filters.isEmpty ? [.everything] : filters {
            let allowed = scope.narrowing(filter)
            guard !allowed.isEmpty else { throw refusal(.read, on: filter.text) }
            narrowed += allowed
        }
        return narrowed.withoutRepeats
    }

    func permit(while holds: @escaping () -> Bool, revoke: @escaping () -> Void) -> Permit {
        lastNumber += 1
        let permit = Permit(of: self, number: lastNumber, holds: holds, revoke: revoke)
        permits[lastNumber] = { [weak permit] in permit }
        return permit
    }

    /// It is revoked once the rules no longer allow the action.
    func permit(_ action: Rule.Action, on topic: String, revoke: @escaping () -> Void) -> Permit {
        permit(while: { [self] in may(action, on: topic) }, revoke: revoke)
    }

    fileprivate func review(by policy: Policy) {
        let new = policy.grants(of: account, daemonUser: Process.user)
        guard new != grants else { return }
        grants = new
        for number in permits.keys.sorted() {
            if let permit = permits[number]?(), !permit.holds() { permit.revoke() }
        }
    }

    func refusal(_ action: Rule.Action, on topic: String) -> PeerError {
        log("refused the user \(id): no rule allows it \(action.phrase(on: topic))")
        return PeerError(
            .notAllowed,
            "no rule of this machine allows the user \(id) \(action.phrase(on: topic)); see Allow= in peerd.conf"
        )
    }
}

/// Keeps each user's grants current, for as long as its connection or one of its permits lasts.
final class LocalUsers: Service {
    private let roster: Roster
    private let runtime: Runtime
    private var users: [() -> LocalUser?] = []
    private var sweepAt = 64
    private var refusalLog = TokenBucket(perSecond: 1, burst: .seconds(20))

    init(roster: Roster, runtime: Runtime) {
        self.roster = roster
        self.runtime = runtime
    }

    func user(of socket: FileDescriptor) throws(SystemError) -> LocalUser {
        let user = LocalUser(try UnixSocket.peerUser(of: socket), policy: roster.policy) { [weak self] in
            self?.log($0)
        }
        if users.count >= sweepAt {
            users.removeAll { $0() == nil }
            sweepAt = 2 * users.count + 64
        }
        users.append { [weak user] in user }
        return user
    }

    private func log(_ refusal: String) {
        guard refusalLog.readyAt <= runtime.now else { return }
        refusalLog.spend(1, now: runtime.now)
        runtime.log(.warning, refusal)
    }

    func handle(_ event: LifecycleEvent) {
        guard case .policyChanged(nil) = event else { return }
        for user in users.compactMap({ $0() }) { user.review(by: roster.policy) }
    }
}
