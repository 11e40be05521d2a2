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
        case prune(PeerID, keeping: TopicScope)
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
    /// Called with what a peer has given, before it is stored.
    var onChecked: (([CheckedParcel]) -> Void)?
    /// The name that a writer has here, which counts before the one that came with its values.
    var knownName: (PeerID) -> String? = { _ in nil }
    private(set) var writers: [PeerID: ValueWriter] = [:]
    private(set) var storedBytes = 0
    private(set) var lastSeq: Int

    let storage: Storage
    let limits: ValueLimits
    let terms: any Terms

    private let runtime: Runtime
    /// Of the writes that wait for the disk.
    private let claim: MemoryClaim
    private var idsByNumber: [Int: PeerID] = [:]
    private var author: Author?
    private var leaving: Set<PeerID> = []
    /// The writers that have only some of their values here, each with the keys that it was last cut down to.
    private var pruned: [PeerID: TopicScope] = [:]
    private lazy var jobs = GroupCommit<Job, Outcome>(loop: runtime.loop, maxWeight: Self.maxRecordsPerCommit)
    {
        [weak self] in self?.commit($0, completion: $1)
    }
    private lazy var retry = Timer(on: runtime.loop) { [weak self] in self?.reviewAll() }

    init(runtime: Runtime, terms: any Terms, storage: Storage, limits: ValueLimits) throws(StoreError) {
        self.runtime = runtime
        self.terms = terms
        self.storage = storage
        self.limits = limits
        claim = MemoryClaim(on: MemoryAccount(in: runtime.memory))
        let (all, lastSeq) = try storage.load { [table = terms.table] store throws(StoreError) in
            (try table(store).writers(), try table(store).lastSeq())
        }
        self.lastSeq = lastSeq
        all.forEach(adopt)
    }

    var ownID: PeerID { terms.signer.id }

    func writer(numbered number: Int) -> ValueWriter? { idsByNumber[number].flatMap { writers[$0] } }

    /// Its other values are about to be removed, and are neither shown nor given.
    func keptKeys(of writer: ValueWriter) -> TopicScope {
        terms.keptKeys(of: writer.id, isVouchedFor: writer.isVouchedFor)
    }

    func name(of id: PeerID) -> String { knownName(id) ?? writers[id]?.name ?? "" }

    /// Runs a short job on the table.
    func read<Found: Sendable>(
        _ job: @escaping @Sendable (ValueTable) throws(StoreError) -> Found,
        completion: @escaping (Result<Found, StoreError>) -> Void
    ) {
        storage.read(
            { [table = terms.table] store throws(StoreError) in try job(table(store)) },
            completion: completion)
    }

    /// Sets them all in one commit.
    func write(
        _ records: [(key: Topic, body: [UInt8])], passing seen: Int64,
        completion: @escaping (ValueFailure?) -> Void
    ) {
        jobs.submit(records.map { .write($0.key, body: $0.body, passing: seen) }) { result in
            completion(
                result.failure.map(ValueFailure.store) ?? (try? result.get())?.compactMap(\.failure).first)
        }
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
        let isVouchedFor = terms.dealings(with: peer).vouches
        let allowed = parcels.compactMap { parcel -> CheckedParcel? in
            let keys = terms.keptKeys(of: parcel.writer, isVouchedFor: isVouchedFor)
            var parcel = parcel
            parcel.records.removeAll { !keys.admits(key: $0.record.key) }
            return parcel.records.isEmpty ? nil : parcel
        }
        let refused =
            parcels.reduce(0) { $0 + $1.records.count } - allowed.reduce(0) { $0 + $1.records.count }
        guard !allowed.isEmpty else { return completion(refused) }
        onChecked?(allowed)
        store(allowed, from: peer.id, isVouchedFor: isVouchedFor) { completion($0.map { $0 + refused }) }
    }

    /// Like `take`, for records that are known to be allowed.
    func store(
        _ parcels: [CheckedParcel], from source: PeerID, isVouchedFor: Bool,
        completion: @escaping (Int?) -> Void
    ) {
        let job = Job.take(parcels, from: source, isVouchedFor: isVouchedFor)
        jobs.submit([job], weight: parcels.reduce(0) { $0 + $1.records.count }) { result in
            completion((try? result.get().first?.get()).map(Int.init))
        }
    }

    func remove(_ id: PeerID, completion: @escaping (StoreError?) -> Void) {
        guard writers[id] != nil else { return completion(nil) }
        jobs.submit([.remove(id)], weight: Self.maxRecordsPerCommit) { completion($0.failure) }
    }

    /// Call when trust, the rules, the mesh keys or our own key may have changed.
    func reviewAll() { writers.keys.sorted().forEach(review) }

    func review(_ id: PeerID) {
        guard let writer = writers[id], !leaving.contains(id), let job = job(toReview: writer) else { return }
        leaving.insert(id)
        jobs.submit([job], weight: writer.setCount) { [self] result in
            leaving.remove(id)
            guard result.failure == nil else { return retry.fire(noLaterThan: runtime.now + Self.retryDelay) }
            if case .prune(_, let keys) = job, writers[id] != nil { pruned[id] = keys }
            review(id)
        }
    }

    private func job(toReview writer: ValueWriter) -> Job? {
        if terms.isSoleSigner, writer.isOwn, writer.id != ownID { return .inherit(from: writer.id) }
        let keys = keptKeys(of: writer)
        if keys.isEmpty { return .remove(writer.id) }
        if pruned[writer.id] != keys { pruned[writer.id] = nil }
        return keys.isEverything || pruned[writer.id] != nil ? nil : .prune(writer.id, keeping: keys)
    }

    /// A key that several machines sign with has no lineage, so none of them overrules
    /// what another has signed.
    private func currentAuthor() -> Author {
        if let author, author.identity === terms.signer { return author }
        let lineage =
            terms.isSoleSigner
            ? Lineage(eras: writers[ownID]?.eras ?? []).next(
                date: runtime.loop.date, random: runtime.loop.randomBits())
            : Lineage(eras: [])
        let new = Author(identity: terms.signer, lineage: lineage)
        author = new
        return new
    }

    private func commit(_ jobs: [Job], completion: @escaping (Result<[Outcome], StoreError>) -> Void) {
        storage.write {
            [
                author = currentAuthor(), limits, storedBytes, count = writers.count,
                time = runtime.loop.date, table = terms.table
            ]
            store throws(StoreError) in
            let result = try table(store).change { () throws(StoreError) in
                var ledger = ValueLedger(
                    table(store), author: author, limits: limits, storedBytes: storedBytes,
                    writerCount: count,
                    time: time)
                let outcomes = try jobs.map { job throws(StoreError) in try Self.run(job, in: &ledger) }
                return (outcomes, try ledger.finish())
            }
            if result.1.hasFreedRoom { store.reclaimSpace() }
            return result
        } completion: { [self] result in
            if case .success((_, let commit)) = result {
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
        case .prune(let id, let keys): try ledger.prune(id, keeping: keys)
        case .remove(let id): try ledger.remove(id)
        }
        return .success(Int64(useless))
    }

    private func adopt(_ writer: ValueWriter) {
        storedBytes += writer.storedBytes - (writers[writer.id]?.storedBytes ?? 0)
        let isGone = writer.storedBytes == 0
        writers[writer.id] = isGone ? nil : writer
        if isGone { pruned[writer.id] = nil }
        idsByNumber[writer.number] = isGone ? nil : writer.id
    }
}
