import Linux
import Model

/// What the rules say of local users, and why they say what they do.
extension Policy {
    package enum Verdict: Equatable {
        case allowed(by: Rule, isFleets: Bool)
        /// No rule names it, so it keeps what it has without any.
        case unnamed
        /// It is root or the daemon's own user.
        case privileged
        case noRule
        /// The rules would allow it, but it is a guest, or is turned away.
        case untrusted
    }

    package static func isPrivileged(user: UInt32, daemonUser: UInt32) -> Bool {
        user == 0 || user == daemonUser
    }

    /// Whether the rules let an administrator do anything on every machine.
    package static func keepsAdministrators(_ rules: [Rule], whoseIDIs id: PeerID) -> Bool {
        RuleBook(fleetRules: rules, ownRules: [], roles: [])
            .grants(of: .peer(id: id, isTrusted: true, roles: [Member.administrator])).isUnlimited
    }

    package var namesLocalUsers: Bool { rules.ownRules.contains(where: \.who.isLocal) }

    package func grants(of user: Accounts.User, daemonUser: UInt32) -> Grants {
        guard !rules.ownRules.isEmpty, !Self.isPrivileged(user: user.id, daemonUser: daemonUser) else {
            return .unlimited
        }
        return rules.grants(of: .user(user.id, groups: user.groups))
    }

    package func verdict(on action: Rule.Action, topic: String, by party: Party, daemonUser: UInt32)
        -> Verdict
    {
        if case .user(let id?, _) = party, Self.isPrivileged(user: id, daemonUser: daemonUser) {
            return .privileged
        }
        let naming = rules.rules(naming: party)
        let rule = naming?.first { $0.actions.contains(action) && $0.topics.contains { $0.matches(topic) } }
        guard naming == nil || rule != nil else { return .noRule }
        if case .peer(_, false, _) = party, action != .send { return .untrusted }
        return rule.map { .allowed(by: $0, isFleets: rules.fleetRules.contains($0)) } ?? .unnamed
    }

    package func verdict(on action: Rule.Action, topic: String, by subject: Subject) -> Verdict {
        guard subject.standing == .trusted || admitsUnasked(subject.standing) else { return .untrusted }
        return verdict(on: action, topic: topic, by: subject.party, daemonUser: 0)
    }
}
