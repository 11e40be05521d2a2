import Model
import Runtime
import Store

/// Keeps the database's copy of the known peers up to date.
final class PeerRecords {
    /// Keys cost nothing to make. Past this many unchosen peers, those away longest are forgotten.
    private static let maxUnchosen = 1024
    /// Addresses and times can wait to share one commit; the user's decisions do not.
    private static let delay = Duration.seconds(1)

    /// The peer has been forgotten to make room. One that `isInUse` never is.
    var onEvict: ((PeerID) -> Void)?
    var isInUse: (PeerID) -> Bool = { _ in false }

    private let loop: any EventLoop
    private let storage: Storage
    private var records: [PeerID: KnownPeer]
    private var unchosen: Set<PeerID>
    private var unsaved: Set<PeerID> = []
    private lazy var timer = Timer(on: loop) { [weak self] in self?.save() }

    init(_ known: [KnownPeer], loop: any EventLoop, storage: Storage) {
        self.loop = loop
        self.storage = storage
        records = Dictionary(known.map { ($0.id, $0) }) { first, _ in first }
        unchosen = Set(known.filter { !$0.isChosen }.map(\.id))
    }

    var all: [KnownPeer] { Array(records.values) }

    func note(_ record: KnownPeer) {
        let kept = record.isWorthKeeping ? record : nil
        guard records[record.id] != kept else { return }
        records[record.id] = kept
        if kept?.isChosen == false { unchosen.insert(record.id) } else { unchosen.remove(record.id) }
        unsaved.insert(record.id)
        timer.fire(noLaterThan: loop.now + Self.delay)
    }

    /// Writes what has changed, now. What fails is tried again with the next change.
    func save(_ record: KnownPeer? = nil, completion: @escaping (Result<Void, StoreError>) -> Void = { _ in })
    {
        if let record { note(record) }
        evict()
        timer.fire(at: nil)
        let ids = unsaved
        unsaved = []
        let (changed, removed) = (ids.compactMap { records[$0] }, ids.filter { records[$0] == nil })
        storage.write { store throws(StoreError) in
            try store.peers.save(changed, removing: Array(removed))
        } completion: { [self] in
            if case .failure = $0 { unsaved.formUnion(ids) }
            completion($0)
        }
    }

    private func evict() {
        guard unchosen.count > Self.maxUnchosen else { return }
        let oldest = unchosen.filter { !isInUse($0) }.compactMap { records[$0] }.sorted {
            $0.lastSeen?.unixMilliseconds ?? 0 < $1.lastSeen?.unixMilliseconds ?? 0
        }
        for record in oldest.dropLast(Self.maxUnchosen) {
            records[record.id] = nil
            unchosen.remove(record.id)
            unsaved.insert(record.id)
            onEvict?(record.id)
        }
    }
}
