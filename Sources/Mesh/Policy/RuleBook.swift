import Model

/// Somebody, as far as rules can tell one from another.
package enum Party: Hashable, Sendable {
    /// `roles` is nil unless it is a member. With no `id`, it stands for any such peer that no
    /// rule names by its ID.
    case peer(id: PeerID?, isTrusted: Bool, roles: [Label]?)
    case user(UInt32?, groups: [UInt32])
}

/// The rules that hold on one machine: its fleet's, and its own.
final class RuleBook {
    /// Past this many, the grants that are kept are worked out anew.
    private static let maxKept = 1024

    let fleetRules: [Rule]
    let ownRules: [Rule]

    private let roles: [Label]
    private let namedPeers: Set<PeerID>
    private var kept: [Party: Grants] = [:]

    /// `roles` are the machine's own.
    init(fleetRules: [Rule], ownRules: [Rule], roles: [Label]) {
        self.fleetRules = fleetRules
        self.ownRules = ownRules
        self.roles = roles
        namedPeers = Set(
            (fleetRules + ownRules).compactMap { if case .peer(let id) = $0.who { id } else { nil } })
    }

    func grants(of given: Party) -> Grants {
        var party = given
        if case .peer(let id?, let isTrusted, let roles) = party, !namedPeers.contains(id) {
            party = .peer(id: nil, isTrusted: isTrusted, roles: roles)
        }
        if let grants = kept[party] { return grants }
        if kept.count == Self.maxKept { kept = [:] }
        let grants = rules(naming: party).map(Grants.init) ?? .unlimited
        kept[party] = grants
        return grants
    }

    /// Those that hold here. Nil if it counts as unnamed, which a member never does. A rule for other
    /// machines names it all the same, so that a change of this machine's roles never lifts a limit.
    func rules(naming party: Party) -> [Rule]? {
        let rules = (fleetRules + ownRules).filter { $0.names(party) }
        let holding = rules.filter { $0.place.map(roles.contains) ?? true }
        if case .peer(_, _, _?) = party { return holding }
        return rules.isEmpty ? nil : holding
    }
}

extension Rule {
    fileprivate func names(_ party: Party) -> Bool {
        switch (who, party) {
        case (.member, .peer(_, _, let roles)): roles != nil
        case (.trusted, .peer(_, let isTrusted, _)): isTrusted
        case (.role(let role), .peer(_, _, let roles)): roles?.contains(role) == true
        case (.peer(let named), .peer(let id, _, _)): named == id
        case (.user, .user(let id?, _)): unixID == id
        case (.unixGroup, .user(_, let groups)): unixID.map(groups.contains) == true
        default: false
        }
    }
}
