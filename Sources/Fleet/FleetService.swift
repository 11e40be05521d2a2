import Links
import Mesh
import Model
import Runtime
import Session
import Store

package final class FleetService: Service, Enroller {
    package let channelKinds = [Channel.Kind.fleetRecords]
    package let keeper: Keeper
    package let administration: Administration
    /// Called when the name that the fleet has given this machine may have changed.
    package var onOwnRecord: (() -> Void)?

    private let mesh: Mesh
    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let registrar: Registrar
    private var joiner: Joiner?
    private var isJoiningByFile = false
    /// The file's token, once it has been refused for good.
    private var spentToken: JoinToken?
    private var ownRecord: Member?
    /// The session with each peer, even while we are in no fleet. Catching up ends once for each session, so
    /// it must not begin at a later link of one that is older than our membership.
    private var sessions: [PeerID: Nonce] = [:]

    package init(mesh: Mesh, storage: Storage, clock: QueueClock, stateDirectory: String) throws {
        self.mesh = mesh
        localPeer = mesh.localPeer
        runtime = localPeer.runtime
        keeper = try Keeper(
            localPeer: localPeer, roster: mesh.roster, storage: storage, directory: stateDirectory)
        administration = Administration(keeper: keeper, localPeer: localPeer, storage: storage, clock: clock)
        registrar = Registrar(
            keeper: keeper, administration: administration, roster: mesh.roster, runtime: runtime)
        ownRecord = keeper.member
        mesh.roster.enroller = self
        localPeer.fleetClaims = { [weak self] in self?.claims(for: $0) ?? FleetClaims() }
        keeper.records.onCaughtUp = { $0.endCatchingUp() }
        keeper.onChange = { [weak self] in self?.followRecords() }
        administration.reviewNames()
    }

    /// Why joining has come to nothing so far. Nil unless we are trying to.
    package var obstacle: FleetFailure? { joiner?.obstacle }

    /// The newcomers that we have refused, and that are still no members.
    package var refusedEnrolments: [RefusedEnrolment] { registrar.currentRefusals }

    /// It goes on until the fleet is in reach, and takes the place of `JoinTokenFile=` meanwhile. Returns a
    /// function that gives it up.
    package func join(with token: JoinToken, completion: @escaping (FleetFailure?) -> Void) -> () -> Void {
        if let failure = objection(to: token) ?? (joiner != nil && !isJoiningByFile ? .busy : nil) {
            completion(failure)
            return {}
        }
        guard keeper.member == nil else {
            completion(nil)
            return {}
        }
        let joiner = startJoining(with: token, isByFile: false, completion: completion)
        joiner.onSetback = completion
        return { [weak self, weak joiner] in
            guard let self, let joiner, self.joiner === joiner else { return }
            stopJoining()
            followTokenFile()
        }
    }

    // MARK: Links

    package func examine(_ claims: FleetClaims, of peer: PeerID) { keeper.examine(claims, of: peer) }

    package func takes(_ link: AuthenticatedLink) -> Bool {
        let (ours, theirs) = (claims(for: link.peer), link.hello.profile.fleet)
        if ours.enrols(theirs) { return registrar.take(link) }
        return theirs.enrols(ours) && joiner?.take(link) == true
    }

    private func claims(for peer: PeerID) -> FleetClaims {
        var claims = keeper.claims
        if joiner?.asks(peer) != true { claims.joining = nil }
        return claims
    }

    // MARK: Events

    package func accept(_ channel: Channel, from peer: Peer) { keeper.records.accept(channel, from: peer) }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated where sessions[peer.id] != peer.multiplexer?.id:
            sessions[peer.id] = peer.multiplexer?.id
            if sharesRecords(with: peer) { peer.beginCatchingUp() }
        case .sessionEnded, .removed: sessions[peer.id] = nil
        case .changed:
            if peer.isCatchingUp, !sharesRecords(with: peer) { peer.endCatchingUp() }
            joiner?.review(peer)
        default: break
        }
        keeper.records.handle(event, of: peer)
    }

    package func handle(_ event: LifecycleEvent) {
        switch event {
        case .settingsChanged: followTokenFile()
        case .identityChanged:
            stopJoining()
            spentToken = nil
            keeper.refresh()
            if let key = keeper.signingKey { administration.importKey(key) { _ in } }
        case .stopping:
            joiner?.cancel()
            registrar.closeAll()
        case .policyChanged, .stopped: break
        }
    }

    private func sharesRecords(with peer: Peer) -> Bool {
        keeper.member != nil && peer.may(.shareFleetRecords) == .allowed
            && peer.profile?.fleet.id == keeper.state?.directory.id
    }

    private func followRecords() {
        administration.reviewNames()
        guard keeper.member != ownRecord else { return }
        let isNewMember = ownRecord == nil
        ownRecord = keeper.member
        runtime.loop.afterThisEvent { [self] in
            onOwnRecord?()
            guard isNewMember else { return }
            // What peers in session have shown meant nothing to us until now.
            for peer in mesh.roster.connected { peer.profile.map { keeper.examine($0.fleet, of: peer.id) } }
            // Members that have turned us away would not do so now.
            mesh.retryDialsWithNewHello()
        }
    }

    // MARK: Joining

    private func objection(to token: JoinToken) -> FleetFailure? {
        guard let directory = keeper.state?.directory else { return nil }
        guard directory.id == token.fleet else { return .otherFleet(ours: keeper.title) }
        return directory.removed[localPeer.id] == nil
            ? nil : .removed(PeerLabel(id: localPeer.id, name: runtime.settings.name))
    }

    private func followTokenFile() {
        guard joiner == nil || isJoiningByFile, joiner?.token != runtime.settings.joinToken || joiner == nil
        else { return }
        stopJoining()
        let token = runtime.settings.joinToken
        guard token == nil || token != spentToken else { return }
        runtime.health.clear(.joinFailed)
        guard let file = runtime.settings.joinTokenFile else { return }
        let report = { [runtime] (failure: FleetFailure) in
            runtime.health.clear(.joinFailed)
            runtime.health.report(.joinFailed(file: file, cause: failure))
        }
        guard let token else { return keeper.member == nil ? report(.tokenFileMissing) : () }
        if let failure = objection(to: token) { return report(failure) }
        guard keeper.member == nil else { return }
        let joiner = startJoining(with: token, isByFile: true) { [weak self] failure in
            guard let failure else { return }
            self?.spentToken = token
            report(failure)
        }
        joiner.onSetback = { [runtime] in runtime.health.report(.joinFailed(file: file, cause: $0)) }
    }

    private func startJoining(
        with token: JoinToken, isByFile: Bool, completion: @escaping (FleetFailure?) -> Void
    )
        -> Joiner
    {
        stopJoining()
        let joiner = Joiner(
            token: token, keeper: keeper, administration: administration, localPeer: localPeer,
            roster: mesh.roster
        ) { [weak self] failure in
            guard let self else { return }
            stopJoining()
            if failure == nil {
                runtime.health.clear(.joinFailed)
                runtime.log(
                    .info,
                    "joined the fleet \(keeper.title.quoted) as \(keeper.member?.name.description ?? "")")
            }
            completion(failure)
            if failure != nil, !isByFile { followTokenFile() }
        }
        self.joiner = joiner
        isJoiningByFile = isByFile
        keeper.joining = token.fleet
        mesh.retryDialsWithNewHello()
        return joiner
    }

    private func stopJoining() {
        joiner.take()?.cancel()
        keeper.joining = nil
    }
}
