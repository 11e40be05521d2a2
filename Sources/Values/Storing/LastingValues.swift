import Links
import Mesh
import Model
import Replication
import Runtime
import Store

/// The lasting values, as the loop knows them: who has written, and what each commit has changed.
final class LastingValues {
    private enum Job: Sendable {
        case write(Topic, body: [UInt8]?, passing: Int64)
        case take([CheckedParcel], from: PeerID, isVouchedFor: Bool)
        case inherit(from: PeerID)
        case remove(PeerID)
    }

    /// A write gives its version, and a take how many records were of no use.
    private typealias Outcome = Result<Int64, ValueFailure>

    /// Each takes about a tenth of a millisecond, and other commits wait meanwhile.
    private static let maxRecordsPerCommit = 256
    private static let jobOverheadBytes = 512
    private static let retryDelay = Duration.seconds(5)

    /// Called after each commit that has changed something.
    var onCommit: ((ValueLedger.Commit) -> Void)?
    private(set) var writers: [PeerID: ValueWriter] = [:]
    private(set) var storedBytes = 0
    private(set) var lastSeq: Int

    let storage: Storage
    let limits: ValueLimits

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let roster: Roster
    /// Of the writes that wait for the disk.
    private let claim: MemoryClaim
    private var idsByNumber: [Int: PeerID] = [:]
    private var author: Author?
    private var leaving: Set<PeerID> = []
    private lazy var jobs = GroupCommit<Job, Outcome>(loop: runtime.loop, maxWeight: Self.maxRecordsPerCommit)
    {
        [weak self] in self?.commit($0, completion: $1)
    }
    private lazy var retry = Timer(on: runtime.loop) { [weak self] in self?.reviewAll() }

    init(localPeer: LocalPeer, roster: Roster, storage: Storage, limits: ValueLimits) throws(StoreError) {
        self.localPeer = localPeer
        self.roster = roster
        self.storage = storage
        self.limits = limits
        runtime = localPeer.runtime
        claim = MemoryClaim(on: MemoryAccount(in: runtime.memory))
        let (all, lastSeq) = try storage.load { store throws(StoreError) in
            (try store.values.writers(), try store.values.lastSeq())
        }
        self.lastSeq = lastSeq
        all.forEach(adopt)
    }

    var ownID: PeerID { localPeer.id }

    func writer(numbered number: Int) -> ValueWriter? { idsByNumber[number].flatMap { writers[$0] } }

    /// One that is not is about to be removed, and its values are neither shown nor given.
    func isKept(_ writer: ValueWriter) -> Bool {
        writer.id == ownID
            || roster.policy.keepsValues(
                of: roster.peers[writer.id]?.standing ?? .guest, isVouchedFor: writer.isVouchedFor)
    }

    /// The name that it has given on a link, or else the one that came with its values.
    func name(of id: PeerID) -> String {
        id == ownID
            ? runtime.settings.name.text : roster.peers[id]?.record.name?.text ?? writers[id]?.name ?? ""
    }

    /// A nil `body` unsets. `completion` gets the version, once that is on disk.
    func write(
        _ key: Topic, body: [UInt8]?, passing seen: Int64,
        completion: @escaping (Result<Int64, ValueFailure>) -> Void
    ) {
        let bytes = (body?.count ?? 0) + Self.jobOverheadBytes
        guard claim.account.admits(bytes) else { return completion(.failure(.busy)) }
        claim.bytes += bytes
        jobs.submit([.write(key, body: body, passing: seen)]) { [claim] result in
            claim.bytes -= bytes
            completion(result.mapError(ValueFailure.store).flatMap { $0[0] })
        }
    }

    /// `completion` gets the number of records that were of no use, or nil if the disk failed.
    func take(_ parcels: [CheckedParcel], from peer: Peer, completion: @escaping (Int?) -> Void) {
        let isVouchedFor = peer.may(.passOnValues) == .allowed
        let job = Job.take(parcels, from: peer.id, isVouchedFor: isVouchedFor)
        jobs.submit([job], weight: parcels.reduce(0) { $0 + $1.records.count }) { result in
            completion((try? result.get().first?.get()).map(Int.init))
        }
    }

    func remove(_ id: PeerID, completion: @escaping (StoreError?) -> Void) {
        guard writers[id] != nil else { return completion(nil) }
        jobs.submit([.remove(id)], weight: Self.maxRecordsPerCommit) { completion($0.failure) }
    }

    /// Call when trust, the mesh keys or our own key may have changed.
    func reviewAll() { writers.keys.sorted().forEach(review) }

    func review(_ id: PeerID) {
        guard let writer = writers[id], id != ownID, writer.isOwn || !isKept(writer),
            leaving.insert(id).inserted
        else { return }
        jobs.submit([writer.isOwn ? .inherit(from: id) : .remove(id)], weight: writer.setCount) {
            [self] result in
            leaving.remove(id)
            if result.failure != nil { retry.fire(noLaterThan: runtime.now + Self.retryDelay) }
        }
    }

    private func currentAuthor() -> Author {
        if let author, author.identity === localPeer.identity { return author }
        let lineage = Lineage(eras: writers[ownID]?.eras ?? [])
            .next(date: runtime.loop.date, random: runtime.loop.randomBits())
        let new = Author(identity: localPeer.identity, lineage: lineage)
        author = new
        return new
    }

    private func commit(_ jobs: [Job], completion: @escaping (Result<[Outcome], StoreError>) -> Void) {
        storage.write {
            [author = currentAuthor(), limits, storedBytes, count = writers.count, time = runtime.loop.date]
            store throws(StoreError) in
            let result = try store.values.change { () throws(StoreError) in
                var ledger = ValueLedger(
                    store.values, author: author, limits: limits, storedBytes: storedBytes,
                    writerCount: count,
                    time: time)
                let outcomes = try jobs.map { job throws(StoreError) in try Self.run(job, in: &ledger) }
                return (outcomes, try ledger.finish())
            }
            if result.1.hasFreedRoom { store.reclaimSpace() }
            return result
        } completion: { [self] result in
            if case .success(let (_, commit)) = result {
                author = commit.author
                lastSeq = max(lastSeq, commit.lastSeq)
                commit.writers.values.forEach(adopt)
                commit.writers.keys.sorted().forEach(review)
                onCommit?(commit)
            }
            completion(result.map(\.0))
        }
    }

    private static func run(_ job: Job, in ledger: inout ValueLedger) throws(StoreError) -> Outcome {
        var useless = 0
        switch job {
        case .write(let key, let body, let seen): return try ledger.write(key, body: body, passing: seen)
        case .take(let parcels, let source, let isVouchedFor):
            for parcel in parcels {
                useless += try ledger.take(parcel, from: source, isVouchedFor: isVouchedFor)
            }
        case .inherit(let id): try ledger.inherit(from: id)
        case .remove(let id): try ledger.remove(id)
        }
        return .success(Int64(useless))
    }

    private func adopt(_ writer: ValueWriter) {
        storedBytes += writer.storedBytes - (writers[writer.id]?.storedBytes ?? 0)
        let isGone = writer.storedBytes == 0
        writers[writer.id] = isGone ? nil : writer
        idsByNumber[writer.number] = isGone ? nil : writer.id
    }
}
