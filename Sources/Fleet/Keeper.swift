import Links
import Linux
import Membership
import Mesh
import Model
import Runtime
import Security
import Session
import Store
import Values

/// This machine's fleet: its records, what they come to, and the signing key if that is here.
package final class Keeper {
    /// How much a new member is given before it meets any other. It holds the rules and about 3,000 removals.
    static let maxFirstBytes = 1 << 20

    /// Nil outside a fleet.
    package private(set) var state: FleetState?
    package private(set) var signingKey: Identity?
    /// Called after the state has changed.
    var onChange: (() -> Void)?
    /// The fleet that we are trying to join.
    var joining: PeerID? { didSet { if joining != oldValue { publish(changed: nil) } } }

    let records: FleetRecords

    private let localPeer: LocalPeer
    private let roster: Roster
    private let storage: Storage
    private let directory: String
    /// As they travel: the fleet's name, its rules, and each member's record.
    private var shown: [Topic: [UInt8]] = [:]
    /// The removals and the withdrawals, as they travel.
    private var endings: [(version: Int64, encoded: [UInt8])] = []
    private var announced = FleetClaims()

    init(localPeer: LocalPeer, roster: Roster, storage: Storage, directory: String) throws {
        self.localPeer = localPeer
        self.roster = roster
        self.storage = storage
        self.directory = directory
        records = try FleetRecords(localPeer: localPeer, roster: roster, storage: storage)
        records.onRecords = { [weak self] in self?.apply($0) }
        guard let id = records.fleet else { return }
        signingKey = loadKey(of: id)
        // A part of the records may lack a removal, so nothing is published until all are in.
        try records.load { self.apply($0, publishes: false) }
        publish(changed: nil)
    }

    /// Our own record. Nil outside a fleet, and after a change of identity.
    package var member: Member? { state?.directory.members[localPeer.id] }

    package var title: String { state.map { $0.directory.name?.text ?? $0.directory.id.short } ?? "" }

    var claims: FleetClaims {
        var claims = FleetClaims()
        claims.id = state?.directory.id
        claims.record = member == nil ? [] : shown[FleetRecord.key(ofMember: localPeer.id)] ?? []
        claims.hasSigningKey = signingKey != nil && member != nil
        claims.joining = joining
        return claims
    }

    /// What a new member needs before it meets any other. Without the removals, it would obey a removed key
    /// that got to it first.
    func firstRecords(for id: PeerID) -> [[UInt8]] {
        var records = [FleetRecord.nameKey, FleetRecord.rulesKey, FleetRecord.key(ofMember: id)].compactMap {
            shown[$0]
        }
        var room = Self.maxFirstBytes - records.reduce(0) { $0 + $1.count }
        for (_, encoded) in endings.sorted(by: { $0.version > $1.version }) where encoded.count <= room {
            records.append(encoded)
            room -= encoded.count
        }
        return records
    }

    /// Takes in a peer's own record, unless we have that or a newer one.
    func examine(_ claims: FleetClaims, of peer: PeerID) {
        guard let state, claims.id == state.directory.id, state.directory.removed[peer] == nil else { return }
        let record = records.check(claims.record) {
            $0.key == FleetRecord.key(ofMember: peer)
                && state.isNews($0.key, version: $0.version, fingerprint: $0.fingerprint)
        }
        if let record { apply([record]) }
    }

    /// Stores the key, and then has `firstRecords` signed with it. If that fails, the key is not used.
    func adopt(
        _ key: Identity, signing firstRecords: [FleetRecord], completion: @escaping (FleetFailure?) -> Void
    ) {
        storage.run { [path = keyPath(of: key.id)] _ in
            Result { try Files.writeAtomically(key.pem(), to: path) }
        } completion: { [self] result in
            guard case .success(.success) = result else {
                return completion(
                    ((try? result.get())?.failure as? SystemError).map(FleetFailure.keyFile)
                        ?? .recordsNotStored)
            }
            records.sign(firstRecords.map { ($0.key, $0.body) }, with: key) { [self] failure in
                if failure == nil { signingKey = key }
                publish(changed: [])
                completion(failure.map(FleetFailure.records))
            }
        }
    }

    func leave(completion: @escaping (FleetFailure?) -> Void) {
        guard let id = records.fleet else { return completion(.noFleet) }
        records.removeAll { [self] failure in
            if let failure { return completion(.records(.store(failure))) }
            state = nil
            signingKey = nil
            shown = [:]
            endings = []
            publish(changed: nil)
            storage.run { [path = keyPath(of: id)] _ in
                Result { () throws(SystemError) in try Files.remove(path) }
            } completion: {
                completion((try? $0.get())?.failure.map(FleetFailure.keyFile))
            }
        }
    }

    /// Call when our own key has changed.
    func refresh() { publish(changed: nil) }

    private func apply(_ signed: [SignedRecord], publishes: Bool = true) {
        guard let fleet = records.fleet else { return }
        var changed: Set<PeerID>? = state == nil ? nil : []
        var hasNews = false
        var state = self.state.take() ?? FleetState(id: fleet)
        let annulled = state.annulled
        for one in signed {
            guard
                let record = state.apply(
                    one.key, version: one.version, fingerprint: one.fingerprint, body: one.body)
            else { continue }
            hasNews = true
            switch record {
            case .member(let id, _, _), .removal(let id, _, _, _):
                if id == localPeer.id { changed = nil } else { changed?.insert(id) }
            case .rules: changed = nil
            case .name, .token, .withdrawal: break
            }
            switch record {
            case .name, .rules, .member: shown[one.key] = one.encoded
            case .removal, .withdrawal: endings.append((one.version, one.encoded))
            case .token: break
            }
        }
        for id in state.annulled.subtracting(annulled).sorted() {
            changed = nil
            localPeer.runtime.log(
                .warning,
                "\(id) is no member: it was enrolled with a token that another administrator had withdrawn")
        }
        self.state = state
        if hasNews, publishes { publish(changed: changed) }
    }

    private func publish(changed: Set<PeerID>?) {
        roster.setFleet(state?.directory, joining: joining, changed: changed)
        if claims != announced {
            announced = claims
            // A record may come while a session is being set up, which is no time to write to it.
            localPeer.runtime.loop.afterThisEvent { [roster] in roster.announceProfile() }
        }
        onChange?()
    }

    /// Each fleet has its own, so that making or importing one never overwrites another's key.
    private func keyPath(of fleet: PeerID) -> String { "\(directory)/fleet-\(fleet).pem" }

    private func loadKey(of fleet: PeerID) -> Identity? {
        let path = keyPath(of: fleet)
        do {
            guard try Files.status(of: path) != nil else { return nil }
            let key = try Identity(pem: Files.read(path, limit: 64 << 10))
            guard key.id == fleet else { throw PeerError.invalid("it is another fleet's") }
            return key
        } catch {
            localPeer.runtime.log(
                .error, "the fleet's signing key \(path) cannot be used (\(error)); import it again")
            return nil
        }
    }
}
