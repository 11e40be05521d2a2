import Links
import Mesh
import Model
import Replication
import Runtime
import Security
import Session
import Store

/// A record that a fleet's key is known to have signed.
package struct SignedRecord: Sendable {
    package let key: Topic
    package let version: Int64
    /// Of two records with one key and one version, the one with the higher fingerprint stands.
    package let fingerprint: UInt64
    package let body: [UInt8]
    package let encoded: [UInt8]

    fileprivate init(_ sealed: SealedRecord) {
        key = sealed.record.key
        version = sealed.record.version
        fingerprint = sealed.fingerprint
        body = sealed.record.body ?? []
        encoded = sealed.encoded
    }
}

/// The lasting records of one fleet's key. They are stored and spread as values are, but in their own tables
/// and on their own channel, so that they never wait behind values or compete with them for room.
package final class FleetRecords: Service {
    /// Those who sign keep below this, so that nothing is ever refused for lack of room.
    package static let maxCount = 200_000
    private static let recordsPerPage = 1024

    package let channelKinds = [Channel.Kind.fleetRecords]
    /// Gets records as soon as their signatures are checked, even if the disk then fails.
    /// It may get one again.
    package var onRecords: (([SignedRecord]) -> Void)?
    /// We have all that the peer had when its channel opened.
    package var onCaughtUp: ((Peer) -> Void)? {
        get { spreader.onCaughtUp }
        set { spreader.onCaughtUp = newValue }
    }

    private let runtime: Runtime
    private let terms: FleetTerms
    private let lasting: LastingValues
    private let spreader: Spreader

    package init(localPeer: LocalPeer, roster: Roster, storage: Storage) throws(StoreError) {
        runtime = localPeer.runtime
        terms = FleetTerms(localPeer: localPeer)
        let limits = ValueLimits(
            valuesPerWriter: 2 * Self.maxCount, bytesPerWriter: 256 << 20, bytesInAll: 1 << 30,
            unsetPerWriter: 1,
            writers: 2)
        lasting = try LastingValues(runtime: runtime, terms: terms, storage: storage, limits: limits)
        spreader = Spreader(runtime: runtime, roster: roster, lasting: lasting)
        terms.fleet = lasting.writers.values.max { $0.number < $1.number }.map { ($0.id, $0.publicKey) }
        lasting.onChecked = { [weak self] in self?.onRecords?($0.flatMap(\.records).map(SignedRecord.init)) }
        lasting.onCommit = { [weak self] in self?.follow($0) }
    }

    /// The ID of the fleet whose records these are.
    package var fleet: PeerID? { terms.fleet?.id }
    package var publicKey: [UInt8] { terms.fleet?.publicKey ?? [] }
    package var count: Int { fleet.flatMap { lasting.writers[$0]?.setCount } ?? 0 }

    /// Gives `take` all the records, a page at a time. It blocks the loop, and so is for the start.
    package func load(_ take: ([SignedRecord]) -> Void) throws(StoreError) {
        guard let writer = fleet.flatMap({ lasting.writers[$0] }) else { return }
        var next: Int? = 0
        while let seq = next {
            let page: [(seq: Int, encoded: [UInt8])] = try lasting.storage.load { store throws(StoreError) in
                try store.fleetRecords.records(of: writer, after: seq, limit: FleetRecords.recordsPerPage)
            }
            var records: [SignedRecord] = []
            for row in page {
                guard let sealed = try? SealedRecord(row.encoded, by: writer.id) else {
                    throw StoreError(.damaged, "it holds a bad record of the fleet")
                }
                records.append(SignedRecord(sealed))
            }
            take(records)
            next = page.last?.seq
        }
    }

    /// Nil unless the fleet has signed it and `isWanted`, which is asked before the costlier check.
    package func check(_ encoded: [UInt8], isWanted: (SignedRecord) -> Bool) -> SignedRecord? {
        guard let (id, publicKey) = terms.fleet, let sealed = try? SealedRecord(encoded, by: id),
            isWanted(SignedRecord(sealed)),
            PublicKey(publicKey)?.verifies(sealed.record.signature, digest: sealed.digest) == true
        else { return nil }
        return SignedRecord(sealed)
    }

    /// Makes the key's fleet ours, if we have none. The records are stored together or not at all.
    package func sign(
        _ records: [(key: Topic, body: [UInt8])], with key: Identity,
        completion: @escaping (ValueFailure?) -> Void
    ) {
        let earlier = terms.fleet
        terms.fleet = (key.id, key.publicKey)
        terms.signingKey = key
        // The date only decides between administrators who are apart. Each passes all that it
        // has seen in any case.
        lasting.write(records, passing: runtime.loop.date.unixMilliseconds / 1000) { [terms] failure in
            if failure != nil { terms.fleet = earlier }
            completion(failure)
        }
    }

    /// Nil unless the key has signed them all.
    package static func check(_ encoded: [[UInt8]], publicKey: [UInt8]) -> [SignedRecord]? {
        checkedParcel(encoded, publicKey: publicKey)?.records.map(SignedRecord.init)
    }

    /// Makes the fleet ours, and stores the records that it has welcomed us with. Answers
    /// whether that worked.
    package func adopt(
        _ encoded: [[UInt8]], publicKey: [UInt8], from source: PeerID, completion: @escaping (Bool) -> Void
    ) {
        guard let parcel = Self.checkedParcel(encoded, publicKey: publicKey) else { return completion(false) }
        let earlier = terms.fleet
        terms.fleet = (parcel.writer, publicKey)
        lasting.store([parcel], from: source, isVouchedFor: false) { [terms] useless in
            if useless == nil { terms.fleet = earlier }
            completion(useless != nil)
        }
    }

    package func removeAll(completion: @escaping (StoreError?) -> Void) {
        guard let earlier = terms.fleet.take() else { return completion(nil) }
        terms.signingKey = nil
        lasting.remove(earlier.id) { [terms] failure in
            if failure != nil { terms.fleet = earlier }
            completion(failure)
        }
    }

    package func accept(_ channel: Channel, from peer: Peer) { spreader.accept(channel, from: peer) }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        if !peer.isOwn { spreader.handle(event, of: peer) }
    }

    private static func checkedParcel(_ encoded: [[UInt8]], publicKey: [UInt8]) -> CheckedParcel? {
        let parcel = ValueMessage.Parcel(publicKey: publicKey, name: "", records: encoded)
        let (checked, forged) = RecordChecker().check([(parcel.writer, parcel)])
        return forged == 0 ? checked.first : nil
    }

    private func follow(_ commit: ValueLedger.Commit) {
        let records = commit.changes.filter { $0.writer == fleet }.compactMap { change in
            change.record.flatMap { try? SealedRecord($0.encoded, by: change.writer) }
        }
        // This comes first, so that a key which has just been removed is given nothing more.
        if !records.isEmpty { onRecords?(records.map(SignedRecord.init)) }
        spreader.spread(commit)
    }
}

private final class FleetTerms: Terms {
    let channelKind = Channel.Kind.fleetRecords
    let table: @Sendable (Store) -> ValueTable = { $0.fleetRecords }
    let isSoleSigner = false
    var fleet: (id: PeerID, publicKey: [UInt8])?
    var signingKey: Identity?

    private let localPeer: LocalPeer

    init(localPeer: LocalPeer) { self.localPeer = localPeer }

    /// Without the fleet's key, nothing is signed.
    var signer: Identity { signingKey ?? localPeer.identity }

    func keptKeys(of writer: PeerID, isVouchedFor: Bool) -> TopicScope {
        writer == fleet?.id ? .everything : .nothing
    }

    /// Nobody is a neighbour: a removal must not depend on one member's word that it has told the others.
    func dealings(with peer: Peer) -> Dealings {
        guard peer.may(.shareFleetRecords) == .allowed, peer.profile?.fleet.id == fleet?.id else {
            return Dealings()
        }
        return Dealings(readKeys: .everything, isHeard: true, passesOn: true, isMember: true)
    }

    func isServed(_ peer: Peer) -> Bool { peer.multiplexer != nil && dealings(with: peer).isMember }

    func passes(_ writer: PeerID, isVouchedFor: Bool, between peer: Peer) -> Bool { writer == fleet?.id }
}
