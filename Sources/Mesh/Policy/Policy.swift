import Model
import Settings
import Store

/// Says who may do what, and how much. It reads nothing but its arguments, and the settings and the fleet
/// that it was made from.
package struct Policy {
    package enum Action {
        case sendMessage
        case sendFile
        case request(Audience)
        case stream(Audience)
        /// Be given a value or a published message. `isForGuests` if its writer has said so.
        case read(isForGuests: Bool)
        /// Have a value of its own taken here.
        case set(isForGuests: Bool)
        /// Be told a subscriber's filters, so that it can publish to us.
        case publish(isForGuests: Bool)
        /// Give us the lasting values of third parties, and be given them.
        case passOnValues
        /// Give us our fleet's records, and be given them.
        case shareFleetRecords
        /// Be relayed for, or relayed through.
        case relay
        /// Be told what our disk has said, which may name our paths.
        case learnDiskErrors

        /// What rules call it. They have no say in the others.
        package var inRules: Rule.Action? {
            switch self {
            case .sendMessage, .publish: .send
            case .sendFile: .file
            case .request: .request
            case .stream: .stream
            case .read: .read
            case .set: .set
            case .passOnValues, .shareFleetRecords, .relay, .learnDiskErrors: nil
            }
        }
    }

    package enum Decision: Equatable {
        case allowed
        /// Only if our user accepts it.
        case ask
        case refused(PeerError.Name)

        package var refusal: PeerError.Name? { if case .refused(let reason) = self { reason } else { nil } }
    }

    package let fleet: FleetDirectory?
    /// The fleet that we are trying to join.
    let joining: PeerID?
    /// `JoinTokenFile=` has yet to make this machine a member.
    package let awaitsJoin: Bool
    let admit: Settings.Admit
    let rules: RuleBook
    private let autoConnect: Settings.AutoConnect
    private let match: [DiscoveryInfo.Pair]
    private let relays: Bool
    private let meshKeyFingerprints: [[UInt8]]
    private let trustedIDs: Set<PeerID>

    package init(
        _ settings: Settings, fleet: FleetDirectory? = nil, joining: PeerID? = nil,
        ownID: PeerID = .placeholder
    ) {
        self.fleet = fleet
        self.joining = joining
        awaitsJoin = settings.joinTokenFile != nil && fleet?.members[ownID] == nil
        admit = fleet == nil ? settings.admit : settings.chosenAdmit ?? .trusted
        rules = RuleBook(
            fleetRules: fleet?.rules ?? [], ownRules: settings.rules,
            roles: fleet?.members[ownID]?.roles ?? [])
        autoConnect = settings.autoConnect
        match = settings.match
        relays = settings.relays
        meshKeyFingerprints = settings.meshKeys.map(\.fingerprint)
        trustedIDs = settings.trustedIDs
    }

    // MARK: Peers

    package func standing(of record: KnownPeer) -> Standing {
        standing(of: record, onLinkThatProvesMeshKey: holdsMeshKey(record))
    }

    /// An earlier link proves nothing about this one, so only its own proof of a mesh key counts.
    func standing(of record: KnownPeer, onLinkThatProvesMeshKey isProved: Bool) -> Standing {
        if record.isBlocked || fleet?.removed[record.id] != nil { return .blocked }
        return record.isTrusted || isProved || vouches(for: record.id) ? .trusted : .guest
    }

    /// Whether `Trust=` or the fleet trusts the key, whatever a user says.
    package func vouches(for id: PeerID) -> Bool { trustedIDs.contains(id) || fleet?.members[id] != nil }

    func holdsMeshKey(_ record: KnownPeer) -> Bool { meshKeyFingerprints.contains(record.meshKey) }

    package func subject(for record: KnownPeer) -> Subject {
        var subject = Subject(
            id: record.id, standing: standing(of: record), holdsMeshKey: holdsMeshKey(record))
        subject.member = fleet?.members[record.id]
        subject.isRemoved = fleet?.removed[record.id] != nil
        subject.grants = rules.grants(of: subject.party)
        return subject
    }

    /// With no `topic`, it says whether the subject may do that on any.
    package func decide(_ action: Action, on topic: String? = nil, by subject: Subject) -> Decision {
        let decision = decideByStanding(action, by: subject)
        guard !subject.grants.isUnlimited, decision.refusal != .notTrusted, let ruled = action.inRules else {
            return decision
        }
        let scope = subject.grants[ruled]
        return topic.map(scope.matches) ?? !scope.isEmpty ? decision : .refused(.notAllowed)
    }

    /// The topics on which `decide` allows the action.
    package func topics(for action: Action, by subject: Subject) -> TopicScope {
        guard decideByStanding(action, by: subject) == .allowed else { return .nothing }
        return action.inRules.map { subject.grants[$0] } ?? .everything
    }

    private func decideByStanding(_ action: Action, by subject: Subject) -> Decision {
        switch (action, subject.standing) {
        case (_, .blocked): .refused(.notTrusted)
        case (.request(let audience), let standing) where standing == .trusted || audience.allowsGuests,
            (.stream(let audience), let standing) where standing == .trusted || audience.allowsGuests:
            audience.includes(subject) ? .allowed : .refused(.declined)
        case (.passOnValues, .trusted):
            subject.holdsMeshKey || subject.member != nil ? .allowed : .refused(.notTrusted)
        case (.shareFleetRecords, .trusted): subject.member != nil ? .allowed : .refused(.notTrusted)
        case (_, .trusted), (.sendMessage, .guest), (.read(true), .guest), (.set(true), .guest),
            (.publish(true), .guest):
            .allowed
        case (.sendFile, .guest): .ask
        case (_, .guest): .refused(.notTrusted)
        }
    }

    package func quota(of standing: Standing) -> Quota { standing == .trusted ? .trusted : .guest }

    /// Which of a writer's lasting values are kept here. `isVouchedFor` if they came from a
    /// holder of a mesh key.
    package func keptKeys(of writer: Subject, isVouchedFor: Bool) -> TopicScope {
        guard writer.standing == .guest else { return topics(for: .set(isForGuests: false), by: writer) }
        guard isVouchedFor, !meshKeyFingerprints.isEmpty else { return .nothing }
        return rules.grants(of: .peer(id: writer.id, isTrusted: true, roles: nil))[.set]
    }

    /// Whether a third party's lasting values pass between us and the peer. `isVouchedFor` if the writer is
    /// taken to hold a mesh key.
    package func passesOn(valuesOf writer: Subject, isVouchedFor: Bool, with peer: Subject) -> Bool {
        guard peer.standing == .trusted else { return false }
        return (peer.holdsMeshKey && (isVouchedFor || writer.holdsMeshKey))
            || (peer.member != nil && writer.member != nil)
    }

    // MARK: Sessions

    /// Returns why the peer may have no session, or nil if it may.
    func objection(toSessionWith standing: Standing, interest: UserInterest, offersMeshKey: Bool) -> PeerError
        .Name?
    {
        guard standing != .blocked else { return .notTrusted }
        if admitsUnasked(standing) || interest.wasAdmitted || interest.isPairing || isConsent(interest) {
            return nil
        }
        if admit == .ask { return .invitationRequired }
        return meshKeyFingerprints.isEmpty ? .notTrusted : offersMeshKey ? .wrongMeshKey : .meshKeyRequired
    }

    func admitsUnasked(_ standing: Standing) -> Bool {
        standing == .trusted || (standing == .guest && admit == .anyone)
    }

    /// Sending to a stranger answers the question that `Admit=ask` would put. `Admit=trusted` needs an
    /// outright invitation, so that a script's message never goes to whoever has taken a name.
    func isConsent(_ interest: UserInterest) -> Bool {
        interest.isInviting || (admit == .ask && interest.isSending)
    }

    /// Whether `AutoConnect` dials the peer with nobody asking. `isAround` if it is seen,
    /// or was met by address.
    func dialsUnasked(_ standing: Standing, info: DiscoveryInfo, isAround: Bool) -> Bool {
        if joining != nil, isAround { return true }
        guard autoConnect != .no, info.contains(all: match) else { return false }
        guard standing != .trusted else { return true }
        // Only a link can show whether a stranger holds our mesh key, or has joined our fleet.
        return isAround
            && ((admit == .anyone && autoConnect == .yes) || !meshKeyFingerprints.isEmpty || fleet != nil)
    }

    /// Whether we would carry links for this peer if a link showed that it holds our mesh key.
    func couldRelayAfterProof(for standing: Standing) -> Bool {
        relays && !meshKeyFingerprints.isEmpty && standing != .trusted
    }

    /// Returns why we will not carry a link between these two, or nil if we will. A nil subject is unknown.
    func objection(toRelayingBetween ends: [Subject?]) -> PeerError.Name? {
        guard relays else { return .unsupported }
        return ends.allSatisfy { $0.map { decide(.relay, by: $0) } == .allowed } ? nil : .notTrusted
    }
}
