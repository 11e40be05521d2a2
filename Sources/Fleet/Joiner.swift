import Links
import Membership
import Mesh
import Model
import Runtime
import Security
import Session
import Values

/// The newcomer's side of enrolments. It lasts while we try to join with one token.
final class Joiner {
    /// A machine that has not enrolled us is left alone for this long, and meanwhile meets us
    /// as it otherwise would.
    private static let restTime = Duration.seconds(15)
    /// After one administrator's refusal, another has this long to enrol us before it is reported.
    private static let setbackDelay = Duration.seconds(2)
    private static let maxLinks = 16
    private static let maxResting = 1024
    private static let maxRecords = 16_384
    /// Asking again, or asking another administrator, would change nothing.
    private static let finalReasons: [PeerError.Name] = [
        .removed, .tokenUsedUp, .tokenExpired, .tokenWithdrawn,
    ]

    let token: JoinToken
    /// Called with a refusal that may not last.
    var onSetback: ((FleetFailure) -> Void)?
    private(set) var setback: FleetFailure?

    private let keeper: Keeper
    private let administration: Administration
    private let localPeer: LocalPeer
    private let roster: Roster
    private var completion: ((FleetFailure?) -> Void)?
    private var links: [EnrolmentLink] = []
    private var resting: [PeerID: Instant] = [:]
    /// When each peer's link was last dropped to make way for an enrolment.
    private var relinked: [PeerID: Instant] = [:]
    private lazy var timer = Timer(on: localPeer.runtime.loop) { [weak self] in self?.endRests() }
    private lazy var setbackReport = Timer(on: localPeer.runtime.loop) { [weak self] in
        guard let self, completion != nil, let setback else { return }
        onSetback?(setback)
    }

    init(
        token: JoinToken, keeper: Keeper, administration: Administration, localPeer: LocalPeer,
        roster: Roster,
        completion: @escaping (FleetFailure?) -> Void
    ) {
        self.token = token
        self.keeper = keeper
        self.administration = administration
        self.localPeer = localPeer
        self.roster = roster
        self.completion = completion
    }

    /// Why nothing has come of it so far.
    var obstacle: FleetFailure {
        if let setback { return setback }
        let peers = roster.active.values.sortedByName()
        let other = peers.first {
            $0.refusal == .wrongFleet || ($0.profile?.fleet.id ?? token.fleet) != token.fleet
        }
        let seesOwn = peers.contains { $0.profile?.fleet.id == token.fleet }
        return other.flatMap { seesOwn ? nil : .onlyOtherFleets(seen: $0.label) } ?? .noAdministratorInReach
    }

    func asks(_ peer: PeerID) -> Bool { resting[peer] == nil }

    func cancel() {
        completion = nil
        for link in links { link.close(.cancelled) }
    }

    /// An enrolment needs a link of its own, so a session with an administrator gives its link
    /// up, and outlives it.
    func review(_ peer: Peer) {
        let now = localPeer.runtime.now
        guard peer.isConnected, asks(peer.id), let claims = peer.profile?.fleet, claims.enrols(keeper.claims),
            relinked[peer.id].map({ now - $0 >= Self.restTime }) ?? true
        else { return }
        relinked = relinked.filter { now - $0.value < Self.restTime }
        relinked[peer.id] = now
        localPeer.runtime.loop.afterThisEvent { peer.dropLinks() }
    }

    func take(_ authenticated: AuthenticatedLink) -> Bool {
        guard let link = EnrolmentLink(authenticated, roster: roster, loop: localPeer.runtime.loop) else {
            return false
        }
        if links.count == Self.maxLinks { links[0].close(.busy) }
        links.append(link)
        var publicKey: [UInt8]?
        var records: [[UInt8]] = [[]]
        var bytes = 0
        link.onStep = { [weak self, weak link] step in
            guard let self, let link else { return }
            switch (step, publicKey) {
            case (.fleetProof(let key, let signature), nil):
                guard link.binding.shows(fleet: token.fleet, publicKey: key, by: signature) else {
                    localPeer.runtime.log(
                        .warning, "\(link.link.label) claims to have the fleet's key, but cannot show it")
                    return link.close(.notTrusted)
                }
                publicKey = key
                link.send(.tokenProof(token.id, proof: token.id == nil ? [] : link.binding.proof(of: token)))
            case (.record(let part, let isWhole), _?)
            where records.count <= Self.maxRecords && bytes + part.count <= Keeper.maxFirstBytes:
                bytes += part.count
                records[records.count - 1] += part
                if isWhole { records.append([]) }
            case (.done, let key?): store(records.dropLast(), publicKey: key, from: link)
            default: link.close(.protocolError)
            }
        }
        link.onEnd = { [weak self, weak link] reason in
            guard let self else { return }
            links.removeAll { $0 === link }
            // Until it has shown the key, it could be anybody, and its word ends nothing.
            guard publicKey != nil else { return rest(authenticated.peer) }
            if let reason, ![.cancelled, .stopping, .timeout].contains(reason) {
                fail(
                    .refused(reason, by: authenticated.label), at: authenticated.peer,
                    isFinal: Self.finalReasons.contains(reason))
            }
        }
        return true
    }

    private func store(_ records: [[UInt8]], publicKey: [UInt8], from link: EnrolmentLink) {
        link.onStep = nil
        let source = link.link.peer
        let ownKey = FleetRecord.key(ofMember: localPeer.id)
        guard FleetRecords.check(records, publicKey: publicKey)?.contains(where: { $0.key == ownKey }) == true
        else {
            rest(source)
            return link.close(.protocolError)
        }
        administration.inTurn { [self] (result: Result<Void, FleetFailure>) in
            if let failure = result.failure {
                fail(failure, at: source, isFinal: false)
            } else {
                completion.take()?(nil)
            }
            link.close(.cancelled)
        } work: { [self] done in
            guard completion != nil, keeper.state?.directory.id ?? token.fleet == token.fleet else {
                return done(.failure(.busy))
            }
            keeper.records.adopt(records, publicKey: publicKey, from: source) {
                done($0 ? .success(()) : .failure(.recordsNotStored))
            }
        }
    }

    private func fail(_ failure: FleetFailure, at peer: PeerID, isFinal: Bool) {
        guard completion != nil else { return }
        guard !isFinal else { return completion.take()?(failure) ?? () }
        rest(peer)
        setback = failure
        setbackReport.fire(noLaterThan: localPeer.runtime.now + Self.setbackDelay)
    }

    private func rest(_ peer: PeerID) {
        guard resting.count < Self.maxResting else { return }
        resting[peer] = localPeer.runtime.now + Self.restTime
        timer.fire(noLaterThan: resting[peer])
    }

    private func endRests() {
        for (id, end) in resting where end <= localPeer.runtime.now {
            resting[id] = nil
            guard let peer = roster.peers[id] else { continue }
            peer.retryDialling()
            review(peer)
        }
        timer.fire(at: resting.values.min())
    }
}
