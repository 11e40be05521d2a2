import ControlProtocol
import Fleet
import Membership
import Mesh
import Model
import Runtime
import Security
import Settings

/// The methods that make, join and change a fleet.
package final class FleetMethods: MethodGroup {
    private static let usualTokenLife = Duration.seconds(86400)
    /// With no timeout given, a join that finds only other fleets gives up after this long.
    private static let otherFleetsTime = Duration.seconds(5)

    package let context: MethodContext
    private let fleet: FleetService
    private var keeper: Keeper { fleet.keeper }
    private var administration: Administration { fleet.administration }

    package init(_ fleet: FleetService, _ context: MethodContext) {
        self.fleet = fleet
        self.context = context
        fleet.onOwnRecord = { [weak self] in self?.adoptName() }
        adoptName()
    }

    package func register(with router: Router) {
        router.on(Methods.fleetCreate) { [self] parameters, call in
            administration.create(parameters.name, key: try Identity.generate()) { [self] in
                call.finish($0) { ownStanding }
            }
        }
        router.on(Methods.fleetImport, importKey)
        router.on(Methods.fleetExport) { [self] _, call in
            guard let key = keeper.signingKey else {
                throw keeper.state == nil ? FleetFailure.noFleet : .noSigningKey
            }
            let pem = try key.pem()
            runtime.log(.info, "the user \(call.user.id) has exported the fleet's signing key")
            call.reply { $0.key = String(decoding: pem, as: UTF8.self) }
        }
        router.on(Methods.fleetJoin, join)
        router.on(Methods.fleetLeave) { [self] parameters, call in
            administration.leave(discardingKey: parameters.discardsKey) { call.finish($0) { NoMembers() } }
        }
        router.on(Methods.fleetToken, makeToken)
        router.on(Methods.fleetTokens, listTokens)
        router.on(Methods.fleetWithdraw) { [self] parameters, call in
            administration.withdraw(parameters.id) { call.finish($0) { NoMembers() } }
        }
        router.on(Methods.fleetRules, rules)
        registerForMembers(with: router)
    }

    package func describe(in status: inout DaemonStatus) {
        status.fleet = keeper.state == nil ? nil : summary
    }

    package func measure(in metrics: inout Metrics) {
        metrics.add(
            "fleet_members", "The members of this machine's fleet", keeper.state?.directory.members.count ?? 0
        )
    }

    package var hints: [Finding] {
        let refusals = fleet.refusedEnrolments
        var findings = refusals.map(\.reason).withoutRepeats.map { reason in
            Finding.refusedEnrolment(of: refusals.filter { $0.reason == reason }.map(\.newcomer), reason)
        }
        if let file = runtime.settings.joinTokenFile, let obstacle = fleet.obstacle {
            findings.append(Finding(.joinFailed(file: file, cause: obstacle)))
        }
        return findings
    }

    // MARK: This machine

    private func adoptName() { context.settings.fleetName = keeper.member?.name }

    private var summary: FleetSummary {
        FleetSummary {
            $0.id = keeper.state?.directory.id ?? .placeholder
            $0.name = keeper.state?.directory.name?.text ?? ""
            $0.isMember = keeper.member != nil
            $0.roles = keeper.member?.roles.map(\.text) ?? []
            $0.hasSigningKey = keeper.signingKey != nil
        }
    }

    private var ownStanding: FleetReply {
        FleetReply {
            $0.fleet = summary
            $0.name = (keeper.member?.name ?? runtime.settings.name).text
        }
    }

    private func state() throws(FleetFailure) -> FleetState {
        guard let state = keeper.state else { throw .noFleet }
        return state
    }

    private func importKey(_ parameters: SigningKey, _ call: Call<FleetReply>) throws {
        let lines = parameters.key.unicodeScalars.filter { $0 != "\u{FEFF}" }.split {
            $0 == "\n" || $0 == "\r"
        }
        let key: Identity
        do { key = try Identity(pem: Array(lines.map { String($0).trimmed + "\n" }.joined().utf8)) } catch {
            throw PeerError.invalid("that is not what `peerctl fleet export` prints: \(error)")
        }
        guard key.id != mesh.localPeer.id else {
            throw PeerError.invalid("that is this machine's identity, and not a fleet's signing key")
        }
        administration.importKey(key) { [self] in call.finish($0) { ownStanding } }
    }

    private func join(_ parameters: FleetJoinParameters, _ call: Call<FleetReply>) throws {
        let token = try JoinToken(parameters.token)
        let giveUp = fleet.join(with: token) { [self] failure in
            if let failure { call.fail(failure) } else { call.reply(ownStanding) }
        }
        call.atEnd(giveUp)
        call.expire(at: runtime.now + (parameters.timeout ?? Limits.sendTimeout), on: runtime.loop) {
            [fleet] in
            (fleet.obstacle ?? .noAdministratorInReach).explained
        }
        guard parameters.timeout == nil else { return }
        call.schedule(at: runtime.now + Self.otherFleetsTime, on: runtime.loop) { [fleet, weak call] in
            if let obstacle = fleet.obstacle, case .onlyOtherFleets = obstacle { call?.fail(obstacle) }
        }
    }

    // MARK: Tokens and rules

    private func makeToken(_ parameters: TokenParameters, _ call: Call<TokenReply>) throws {
        guard parameters.uses > 0 else { throw PeerError.invalid("a token needs at least one use") }
        guard parameters.ttl != .zero else { throw PeerError.invalid("a \"ttl\" of 0 would expire at once") }
        administration.makeToken(
            roles: try Self.roles(parameters.roles), uses: parameters.uses,
            life: parameters.ttl ?? Self.usualTokenLife
        ) { result in
            call.finish(result) { token in
                TokenReply {
                    $0.token = token.text
                    $0.id = token.id?.description ?? ""
                }
            }
        }
    }

    private func listTokens(_: NoMembers, _ call: Call<TokensReply>) throws {
        let state = try state()
        let clocks = administration.clocks
        var tokens = state.tokens.map { id, terms in
            TokenSummary {
                $0.id = id.description
                $0.roles = terms.roles.map(\.text)
                $0.uses = terms.uses
                $0.used = state.uses(of: id)
                switch state.status(of: id, by: clocks) {
                case .open(let timeLeft): $0.ttl = timeLeft
                case .usedUp: $0.state = .usedUp
                case .expired: $0.state = .expired
                case .withdrawn: $0.state = .withdrawn
                case .undated, nil: $0.state = .undated
                }
            }
        }
        tokens.sort { $0.id < $1.id }
        call.reply(listing: "tokens", tokens) { _ in }
    }

    private func rules(_ parameters: RulesParameters, _ call: Call<RulesReply>) throws {
        guard let bytes = parameters.rules else {
            let text = try state().rules.text
            return call.reply { $0.rules = text }
        }
        try call.user.requirePrivilege(for: "replacing the rules")
        let file = try RuleFile(bytes)
        administration.setRules(file) { call.finish($0) { RulesReply { $0.rules = file.text } } }
    }

    // MARK: Members

    private func registerForMembers(with router: Router) {
        router.on(Methods.fleetList) { [self] _, call in
            let state = try state()
            let all = (Array(state.directory.members.keys) + state.directory.removed.keys).map {
                describe($0, in: state)
            }
            let sorted = all.sortedByNumberedName { ($0.name, $0.id) }
            let listed = sorted.filter { !$0.isRemoved } + sorted.filter(\.isRemoved)
            call.reply(listing: "members", listed) { $0.fleet = summary }
        }
        router.on(Methods.fleetAdd) { [self] parameters, call in
            let id = parameters.peer
            administration.add(
                id, name: roster.peers[id]?.record.name, roles: try Self.roles(parameters.roles),
                completion: answer(call, about: id))
        }
        router.on(Methods.fleetRole) { [self] parameters, call in
            let id = try member(parameters.peer)
            administration.setRoles(
                of: id, to: try Self.roles(parameters.roles), completion: answer(call, about: id))
        }
        router.on(Methods.fleetRename) { [self] parameters, call in
            let id = try member(parameters.peer)
            administration.rename(id, to: parameters.name, completion: answer(call, about: id))
        }
        router.on(Methods.fleetRemove) { [self] parameters, call in
            let id = try member(parameters.peer)
            administration.remove(id, completion: answer(call, about: id))
        }
    }

    private func answer(_ call: Call<MemberReply>, about id: PeerID) -> (Result<Void, FleetFailure>) -> Void {
        { [self] result in
            guard call.value(of: result) != nil, let state = keeper.state else { return }
            call.reply {
                $0.member = describe(id, in: state)
                $0.fleet = summary
            }
        }
    }

    /// Only signed names count, so a stranger's claim to a name can never make it the one that is changed.
    private func member(_ query: String) throws -> PeerID {
        if let id = PeerID(query) { return id }
        let directory = try state().directory
        let folded = query.lowercased()
        var ids = directory.members(named: query)
        if ids.isEmpty { ids = directory.removed.filter { $0.value.lowercased() == folded }.map(\.key) }
        if folded.utf8.count >= PeerID.shortestPrefix {
            ids += directory.members.keys.filter { $0.description.hasPrefix(folded) && !ids.contains($0) }
        }
        guard ids.count <= 1 else { throw ReachFailure.ambiguous(query, among: ids.sorted()) }
        guard let id = ids.first else {
            let hint = Spelling.hint(for: query, in: directory.members.values.map(\.name.text))
            throw PeerError(
                .peerNotFound,
                "no member is named \(query.quoted)" + (hint.isEmpty ? "; see `peerctl fleet list`" : hint))
        }
        return id
    }

    private func describe(_ id: PeerID, in state: FleetState) -> MemberSummary {
        let member = state.directory.members[id]
        let peer = roster.peers[id]
        let isOwn = id == mesh.localPeer.id
        return MemberSummary {
            $0.id = id
            $0.name = member?.name.text ?? state.directory.removed[id] ?? ""
            $0.roles = member?.roles.map(\.text) ?? []
            $0.state = isOwn ? .connected : member == nil ? .disconnected : peer?.state ?? .disconnected
            $0.lastSeen = $0.state == .connected ? runtime.loop.date : peer?.record.lastSeen
            $0.isRemoved = member == nil
            $0.token = state.token(usedBy: id)?.description
        }
    }

    private static func roles(_ given: [Label]) throws(PeerError) -> [Label] {
        let roles = given.withoutRepeats.sorted()
        guard roles.count <= Member.maxRoles else {
            throw PeerError(.tooLarge, "a member may have \(Member.maxRoles) roles at most")
        }
        return roles
    }
}
