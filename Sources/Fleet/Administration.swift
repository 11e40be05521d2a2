import Links
import Membership
import Mesh
import Model
import Runtime
import Security
import Settings
import Store
import Values

/// Changes the fleet. One change is under way at a time, so each is checked against all that came before it.
package final class Administration {
    package typealias Completion<Value> = (Result<Value, FleetFailure>) -> Void

    private typealias Change<Value> = (FleetState, _ key: Identity) throws(FleetFailure) -> (
        [FleetRecord], Value
    )

    private static let maxWaiting = 16_384
    /// Lets the records of two administrators who have just met finish arriving.
    private static let renameDelay = Duration.milliseconds(500)

    private let keeper: Keeper
    private let localPeer: LocalPeer
    private let storage: Storage
    private let clock: QueueClock
    private var waiting = Queue<() -> Void>()
    private lazy var next = CoalescedTask(loop: localPeer.runtime.loop) { [weak self] in
        self?.waiting.first?()
    }
    private lazy var renaming = Timer(on: localPeer.runtime.loop) { [weak self] in
        self?.sign({ state, _ in (state.renamings, ()) }, completion: { _ in })
    }

    init(keeper: Keeper, localPeer: LocalPeer, storage: Storage, clock: QueueClock) {
        self.keeper = keeper
        self.localPeer = localPeer
        self.storage = storage
        self.clock = clock
    }

    package var clocks: FleetState.Clocks {
        .init(ownID: localPeer.id, queueClock: clock.reading, date: localPeer.runtime.loop.date)
    }

    // MARK: The fleet

    package func create(_ name: DisplayName, key: Identity, completion: @escaping Completion<Void>) {
        inTurn(completion) { [self] done in
            guard keeper.state == nil else { return done(.failure(.alreadyInFleet(name: keeper.title))) }
            let own = Member(
                name: FleetDirectory(id: key.id).freeName(like: localPeer.runtime.settings.name),
                roles: [Member.administrator])
            keeper.adopt(
                key, signing: [.name(name), .rules(.standard), .member(localPeer.id, own, token: nil)]
            ) {
                done($0.map { .failure($0) } ?? .success(()))
            }
        }
    }

    /// Makes this machine an administrator of the key's fleet.
    package func importKey(_ key: Identity, completion: @escaping Completion<Void>) {
        inTurn(completion) { [self] done in
            let state = keeper.state ?? FleetState(id: key.id)
            guard state.directory.id == key.id else { return done(.failure(.otherFleet(ours: keeper.title))) }
            guard state.directory.removed[localPeer.id] == nil else {
                return done(.failure(.removed(label(of: localPeer.id))))
            }
            var own =
                keeper.member
                ?? Member(name: state.directory.freeName(like: localPeer.runtime.settings.name), roles: [])
            own.roles = Array(([Member.administrator] + own.roles).withoutRepeats.prefix(Member.maxRoles))
                .sorted()
            keeper.adopt(key, signing: [.member(localPeer.id, own, token: state.token(usedBy: localPeer.id))])
            {
                done($0.map { .failure($0) } ?? .success(()))
            }
        }
    }

    package func leave(discardingKey: Bool, completion: @escaping Completion<Void>) {
        inTurn(completion) { [self] done in
            let settings = localPeer.runtime.settings
            if let file = settings.joinTokenFile, let fleet = settings.joinToken?.fleet,
                fleet == keeper.state?.directory.id
            {
                return done(.failure(.hasTokenFile(file)))
            }
            guard keeper.signingKey == nil || discardingKey else { return done(.failure(.holdsSigningKey)) }
            keeper.leave { done($0.map { .failure($0) } ?? .success(())) }
        }
    }

    package func setRules(_ file: RuleFile, completion: @escaping Completion<Void>) {
        sign(
            { [localPeer] _, _ throws(FleetFailure) in
                guard Policy.keepsAdministrators(file.rules, whoseIDIs: localPeer.id) else {
                    throw .shutsOutAdministrators
                }
                return ([.rules(file)], ())
            }, completion: completion)
    }

    // MARK: Tokens

    package func makeToken(
        roles: [Label], uses: Int, life: Duration, completion: @escaping Completion<JoinToken>
    ) {
        let loop = localPeer.runtime.loop
        // The clock that the token expires by must be on disk before the token is.
        storage.write { [now = clock.current] store throws(StoreError) in
            try store.outbox.save(now)
        } completion: { [self] result in
            if let error = result.failure { return completion(.failure(.records(.store(error)))) }
            sign(
                { [self] _, key throws(FleetFailure) in
                    try requireRoom()
                    var bytes: [UInt8] = []
                    bytes.append(bigEndian: loop.randomBits())
                    guard let id = JoinToken.ID(bytes: Array(bytes.prefix(JoinToken.ID.byteCount))) else {
                        throw .busy
                    }
                    let expiry = Timestamp(
                        unixMilliseconds: loop.date.unixMilliseconds + life.inMicroseconds / 1000)
                    let terms = TokenTerms(
                        roles: roles, uses: uses, issuer: localPeer.id, deadline: clock.reading + life,
                        expiry: loop.date.isCredible ? expiry : nil)
                    return ([.token(id, terms)], key.token(id))
                }, completion: completion)
        }
    }

    package func withdraw(_ text: String, completion: @escaping Completion<Void>) {
        sign(
            { [localPeer] state, _ throws(FleetFailure) in
                guard let id = JoinToken.ID(text), state.tokens[id] != nil else { throw .unknownToken(text) }
                return (
                    [state.withdrawal(of: id, salt: localPeer.runtime.loop.randomBits())].compactMap { $0 },
                    ()
                )
            }, completion: completion)
    }

    // MARK: Members

    /// With no `name`, it goes by the start of its ID until it joins.
    package func add(_ id: PeerID, name: DisplayName?, roles: [Label], completion: @escaping Completion<Void>)
    {
        sign(
            { [self] state, _ throws(FleetFailure) in
                guard state.directory.removed[id] == nil else { throw .removed(label(of: id)) }
                guard state.directory.members[id] == nil else { throw .alreadyMember(label(of: id)) }
                return (
                    [
                        try newMember(
                            id, name: name ?? Self.standInName(of: id), roles: roles, token: nil, in: state)
                    ], ()
                )
            }, completion: completion)
    }

    package func setRoles(of id: PeerID, to roles: [Label], completion: @escaping Completion<Void>) {
        change(id, completion: completion) { member, directory throws(FleetFailure) in
            guard
                roles.contains(Member.administrator)
                    || directory.members(withRole: Member.administrator) != [id]
            else { throw .lastAdministrator }
            member.roles = roles
        }
    }

    package func rename(_ id: PeerID, to name: DisplayName, completion: @escaping Completion<Void>) {
        change(id, completion: completion) { member, directory throws(FleetFailure) in
            if let other = directory.members(named: name.text).first(where: { $0 != id }) {
                throw .nameTaken(name, by: other)
            }
            member.name = name
        }
    }

    /// The key need not be a member here: another administrator may have enrolled it.
    package func remove(_ id: PeerID, completion: @escaping Completion<Void>) {
        sign(
            { [localPeer, keeper] state, _ throws(FleetFailure) in
                guard id != localPeer.id else { throw .ownRemoval }
                let token = state.token(usedBy: id)
                guard state.directory.removed[id] == nil else { return ([], ()) }
                let name = state.directory.members[id]?.name.text
                guard name != nil || keeper.records.count < FleetRecords.maxCount else {
                    throw .tooManyRecords
                }
                let salt = localPeer.runtime.loop.randomBits()
                let removal = FleetRecord.removal(id, name: name ?? "", token: token, salt: salt)
                return (
                    [removal, token.flatMap { state.withdrawal(of: $0, salt: salt) }].compactMap { $0 }, ()
                )
            }, completion: completion)
    }

    /// For a newcomer that has proved `token`, or has none. It gives the reason if the newcomer is refused. A
    /// member is let in again at no cost, since it may have missed the answer.
    func enrol(
        _ id: PeerID, name: DisplayName, token: JoinToken.ID?,
        completion: @escaping Completion<PeerError.Name?>
    ) {
        sign(
            { [self] state, _ throws(FleetFailure) in
                guard state.directory.removed[id] == nil else { return ([], .removed) }
                if var member = state.directory.members[id] {
                    guard member.name == Self.standInName(of: id), name != member.name else {
                        return ([], nil)
                    }
                    member.name = state.directory.freeName(like: name)
                    return ([.member(id, member, token: state.token(usedBy: id))], nil)
                }
                guard let token else { return ([], .notTrusted) }
                switch state.status(of: token, by: clocks) {
                case nil, .undated: return ([], .tokenUnknown)
                case .withdrawn: return ([], .tokenWithdrawn)
                case .usedUp: return ([], .tokenUsedUp)
                case .expired: return ([], .tokenExpired)
                case .open:
                    return (
                        [
                            try newMember(
                                id, name: name, roles: state.tokens[token]?.roles ?? [], token: token,
                                in: state)
                        ], nil
                    )
                }
            }, completion: completion)
    }

    /// Call when the records have changed.
    func reviewNames() {
        guard keeper.signingKey != nil, keeper.state?.directory.sharedNames.isEmpty == false else { return }
        renaming.fire(noLaterThan: localPeer.runtime.now + Self.renameDelay)
    }

    private static func standInName(of id: PeerID) -> DisplayName { DisplayName(salvaging: id.short) }

    private func label(of id: PeerID) -> PeerLabel {
        PeerLabel(id: id, name: keeper.state?.directory.members[id]?.name)
    }

    /// Half of the room is kept for removals and withdrawals.
    private func requireRoom() throws(FleetFailure) {
        guard keeper.records.count < FleetRecords.maxCount / 2 else { throw .tooManyRecords }
    }

    private func newMember(
        _ id: PeerID, name: DisplayName, roles: [Label], token: JoinToken.ID?, in state: FleetState
    )
        throws(FleetFailure) -> FleetRecord
    {
        guard state.directory.members.count < FleetDirectory.maxMembers else { throw .tooManyMembers }
        try requireRoom()
        return .member(id, Member(name: state.directory.freeName(like: name), roles: roles), token: token)
    }

    private func change(
        _ id: PeerID, completion: @escaping Completion<Void>,
        edit: @escaping (inout Member, FleetDirectory) throws(FleetFailure) -> Void
    ) {
        sign(
            { [self] state, _ throws(FleetFailure) in
                guard var member = state.directory.members[id] else {
                    throw state.directory.removed[id] == nil
                        ? .notMember(label(of: id)) : .removed(label(of: id))
                }
                try edit(&member, state.directory)
                return ([.member(id, member, token: state.token(usedBy: id))], ())
            }, completion: completion)
    }

    private func sign<Value>(_ change: @escaping Change<Value>, completion: @escaping Completion<Value>) {
        inTurn(completion) { [keeper] done in
            guard let state = keeper.state else { return done(.failure(.noFleet)) }
            guard let key = keeper.signingKey else { return done(.failure(.noSigningKey)) }
            do throws(FleetFailure) {
                let (records, value) = try change(state, key)
                guard !records.isEmpty else { return done(.success(value)) }
                keeper.records.sign(records.map { ($0.key, $0.body) }, with: key) {
                    done($0.map { .failure(.records($0)) } ?? .success(value))
                }
            } catch {
                done(.failure(error))
            }
        }
    }

    /// Runs `work` once all that was given before it has called its own completion.
    func inTurn<Value>(
        _ completion: @escaping Completion<Value>, work: @escaping (@escaping Completion<Value>) -> Void
    ) {
        guard waiting.count < Self.maxWaiting else { return completion(.failure(.busy)) }
        waiting.append { [self] in
            work { [self] result in
                _ = waiting.popFirst()
                if !waiting.isEmpty { next.schedule() }
                completion(result)
            }
        }
        if waiting.count == 1 { next.schedule() }
    }
}
