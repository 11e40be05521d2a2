import Model
import Settings
import Store

/// Says who may do what, and how much. It reads nothing but its arguments and the settings that it was made from.
package struct Policy {
    package enum Action {
        case sendFile
        /// Make a request of a responder, or open a stream to a listener.
        case call(Audience)
        /// Be given a value or a published message. `isForGuests` if its writer has said so.
        case read(isForGuests: Bool)
        /// Have a value of its own taken here.
        case set(isForGuests: Bool)
        /// Be told a subscriber's filters, so that it can publish to us.
        case publish(isForGuests: Bool)
        /// Give us the lasting values of third parties, and be given them.
        case passOnValues
        /// Be relayed for, or relayed through.
        case relay
        /// Be told what our disk has said, which may name our paths.
        case learnDiskErrors
    }

    package enum Decision: Equatable {
        case allowed
        /// Only if our user accepts it.
        case ask
        case refused(PeerError.Name)

        package var refusal: PeerError.Name? { if case .refused(let reason) = self { reason } else { nil } }
    }

    let admit: Settings.Admit
    private let autoConnect: Settings.AutoConnect
    private let match: [DiscoveryInfo.Pair]
    private let relays: Bool
    private let meshKeyFingerprints: [[UInt8]]

    package init(_ settings: Settings) {
        admit = settings.admit
        autoConnect = settings.autoConnect
        match = settings.match
        relays = settings.relays
        meshKeyFingerprints = settings.meshKeys.map(\.fingerprint)
    }

    // MARK: Peers

    package func standing(of record: KnownPeer) -> Standing {
        record.isBlocked ? .blocked : record.isTrusted || holdsMeshKey(record) ? .trusted : .guest
    }

    /// An earlier link proves nothing about this one, so only its own proof of a mesh key counts.
    func standing(of record: KnownPeer, onLinkThatProvesMeshKey isProved: Bool) -> Standing {
        record.isBlocked ? .blocked : record.isTrusted || isProved ? .trusted : .guest
    }

    func holdsMeshKey(_ record: KnownPeer) -> Bool { meshKeyFingerprints.contains(record.meshKey) }

    package func decide(_ action: Action, by subject: Subject) -> Decision {
        switch (action, subject.standing) {
        case (.call(let audience), let standing)
        where standing == .trusted || (standing == .guest && audience.allowsGuests):
            audience.peers?.contains(subject.id) == false ? .refused(.declined) : .allowed
        case (.passOnValues, .trusted): subject.holdsMeshKey ? .allowed : .refused(.notTrusted)
        case (_, .trusted), (.read(true), .guest), (.set(true), .guest), (.publish(true), .guest): .allowed
        case (.sendFile, .guest): .ask
        case (_, .guest), (_, .blocked): .refused(.notTrusted)
        }
    }

    package func quota(of standing: Standing) -> Quota { standing == .trusted ? .trusted : .guest }

    /// Whether a writer's lasting values are kept here. `isVouchedFor` if they came from a holder of a mesh key.
    package func keepsValues(of standing: Standing, isVouchedFor: Bool) -> Bool {
        standing == .trusted || (standing == .guest && isVouchedFor && !meshKeyFingerprints.isEmpty)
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

    /// Sending to a stranger answers the question that `Admit=ask` would put. `Admit=trusted` needs an outright
    /// invitation, so that a script's message never goes to whoever has taken a name.
    func isConsent(_ interest: UserInterest) -> Bool {
        interest.isInviting || (admit == .ask && interest.isSending)
    }

    /// Whether `AutoConnect` dials the peer with nobody asking. `isAround` if it is seen, or was met by address.
    func dialsUnasked(_ standing: Standing, info: DiscoveryInfo, isAround: Bool) -> Bool {
        guard autoConnect != .no, info.contains(all: match) else { return false }
        guard standing != .trusted else { return true }
        // Only a link can show whether a stranger holds our mesh key.
        return isAround && ((admit == .anyone && autoConnect == .yes) || !meshKeyFingerprints.isEmpty)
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

    // MARK: Local users

    package static func allows(user: UInt32, toCallPrivileged isPrivileged: Bool, daemonUser: UInt32) -> Bool
    {
        !isPrivileged || user == 0 || user == daemonUser
    }
}
