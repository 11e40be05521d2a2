import Mesh
import Model
import Runtime
import Session
import Store

/// Spooled files that wait for their recipients. Each peer gets its own one at a time, oldest first.
package final class FileQueue {
    private static let maxEntries = 16384
    private static let retryDelay = Duration.seconds(30)

    private final class Entry {
        let transfer: Transfer
        let expiry: Duration?
        var isRunning = false
        var isRemoved = false
        weak var upload: Upload?
        var retryAt = Instant.zero

        init(_ transfer: Transfer, expiry: Duration?) {
            self.transfer = transfer
            self.expiry = expiry
        }
    }

    /// One peer's files. Removed ones stay in place until they are first, or are the greater part.
    private final class Line {
        let demand: Demand
        private(set) var entries = Queue<Entry>()
        private var removed = 0

        init(peer: Peer) { demand = Demand(peer, for: .queue) }

        func append(_ entry: Entry) { entries.append(entry) }

        func remove(_ entry: Entry) {
            entry.isRemoved = true
            removed += 1
            while entries.first?.isRemoved == true {
                _ = entries.popFirst()
                removed -= 1
            }
            guard removed > entries.count / 2 else { return }
            let kept = entries.filter { !$0.isRemoved }
            entries = Queue()
            removed = 0
            kept.forEach(append)
        }
    }

    private let runtime: Runtime
    private let storage: Storage
    private let clock: QueueClock
    private let roster: Roster
    private let spooler: Spooler
    private let uploads: Uploads
    private let list: TransferList
    private var lines: [PeerID: Line] = [:]
    /// A file counts once for each recipient that lacks it.
    package private(set) var count = 0
    /// How many entries need each copy in the spool.
    private var recipients: [MessageID: Int] = [:]
    /// The peers whose first file may be ready to go.
    private var due: Set<PeerID> = []
    private var resting: Set<PeerID> = []
    private lazy var starter = Timer(on: runtime.loop) { [weak self] in self?.advance() }
    private lazy var retry = Timer(on: runtime.loop) { [weak self] in
        guard let self else { return }
        due.formUnion(resting)
        resting = []
        advance()
    }
    private lazy var expiry = Timer(on: runtime.loop) { [weak self] in self?.expire() }
    /// Written together, so that a long queue expires in a few commits and not one each.
    private var removals: [(id: MessageID, peer: PeerID, isLast: Bool)] = []
    private lazy var saveRetry = Timer(on: runtime.loop) { [weak self] in self?.saveRemovals() }

    init(
        runtime: Runtime, storage: Storage, clock: QueueClock, roster: Roster, spooler: Spooler,
        uploads: Uploads,
        list: TransferList
    ) throws(StoreError) {
        self.runtime = runtime
        self.storage = storage
        self.clock = clock
        self.roster = roster
        self.spooler = spooler
        self.uploads = uploads
        self.list = list
        let saved = try storage.load { store throws(StoreError) in try store.files.all() }
        saved.forEach(adopt)
        spooler.removeAll(but: Set(saved.map(\.id))) {
            runtime.log(.warning, "cannot tidy the spool: \($0.detail)")
        }
        if !saved.isEmpty { expiry.fire(at: runtime.now) }
    }

    func linkActivated(_ peer: Peer) {
        guard let line = lines[peer.id] else { return }
        line.entries.first?.retryAt = .zero
        wake(peer.id)
    }

    func policyChanged() {
        for (id, line) in lines where line.demand.peer.subject.isRemoved { wake(id) }
    }

    /// Why a file for this many peers cannot be queued, if it cannot.
    func refusal(recipients: Int) -> TransferFailure? {
        count + recipients > Self.maxEntries ? .queueFull(limit: Self.maxEntries, count: count) : nil
    }

    /// The file is in the spool already. After `storageFailed` it may yet be found queued at the next start.
    func add(
        _ offer: FileOffer, for peers: [PeerID], ttl: Duration?,
        completion: @escaping (TransferFailure?) -> Void
    ) {
        let fail = { [spooler] (error: TransferFailure) in
            if error.name != .storageFailed { spooler.remove([offer.id]) }
            completion(error)
        }
        if let error = refusal(recipients: peers.count) { return fail(error) }
        let now = clock.current
        let files = peers.map {
            QueuedFile(id: offer.id, peer: $0, header: offer.header, expiry: ttl.map { now.reading + $0 })
        }
        storage.write { store throws(StoreError) in
            try store.outbox.save(now)
            try store.files.add(files)
        } completion: { [self] result in
            if let error = result.failure { return fail(.store(error)) }
            files.forEach(adopt)
            completion(nil)
        }
    }

    /// Cancels the files that wait for the peer, and says how many they were.
    package func drop(for peer: PeerID, completion: @escaping (Result<Int, StoreError>) -> Void) {
        let entries = lines[peer]?.entries.filter { !$0.isRemoved } ?? []
        for entry in entries { remove(entry, error: .cancelled) }
        saveRemovals { completion($0.map { .failure($0) } ?? .success(entries.count)) }
    }

    private func adopt(_ file: QueuedFile) {
        guard let offer = try? FileOffer(header: file.header) else {
            return runtime.log(.error, "the queued file \(file.id) is damaged in the database; send it again")
        }
        let transfer = list.add(sending: offer, to: roster.recipient(file.peer), state: .queued)
        transfer.mayHaveArrived = file.wasTried
        let entry = Entry(transfer, expiry: file.expiry)
        transfer.onStop = { [weak self, weak entry] reason in
            // The daemon's end is not the file's.
            if let entry, reason == .cancelled { self?.remove(entry, error: .cancelled) }
        }
        let line = lines[file.peer] ?? Line(peer: transfer.peer)
        lines[file.peer] = line
        line.append(entry)
        count += 1
        recipients[file.id, default: 0] += 1
        watchExpiry(of: entry, reading: clock.reading)
        wake(file.peer)
    }

    private func wake(_ peer: PeerID) {
        due.insert(peer)
        starter.fire(noLaterThan: runtime.now)
    }

    private func advance() {
        let (now, reading, peers) = (runtime.now, clock.reading, due)
        due = []
        for peer in peers {
            if let line = lines[peer] { dropIfRemoved(for: line.demand.peer) }
            while let entry = lines[peer]?.entries.first, dropIfExpired(entry, reading: reading) {}
            guard let entry = lines[peer]?.entries.first, !entry.isRunning, entry.transfer.peer.isConnected
            else { continue }
            if now >= entry.retryAt {
                send(entry)
            } else {
                resting.insert(peer)
                retry.fire(noLaterThan: entry.retryAt)
            }
        }
    }

    private func dropIfRemoved(for peer: Peer) {
        guard peer.subject.isRemoved else { return }
        drop(for: peer.id) { result in
            guard case .success(let count) = result else { return }
            peer.logDropped(count, queued: "files")
        }
    }

    private func expire() {
        let reading = clock.reading
        for entry in lines.values.flatMap(\.entries) where !entry.isRemoved {
            if !dropIfExpired(entry, reading: reading) { watchExpiry(of: entry, reading: reading) }
        }
    }

    /// A second away at least, since each look walks the whole queue.
    private func watchExpiry(of entry: Entry, reading: Duration) {
        guard let end = entry.expiry else { return }
        expiry.fire(noLaterThan: runtime.now + max(end - reading, .seconds(1)))
    }

    private func dropIfExpired(_ entry: Entry, reading: Duration) -> Bool {
        guard let end = entry.expiry, end <= reading, entry.upload?.isMoving != true else { return false }
        remove(entry, error: .expired)
        return true
    }

    private func send(_ entry: Entry) {
        entry.isRunning = true
        storage.write {
            [id = entry.transfer.offer.id, peer = entry.transfer.peer.id] store throws(StoreError) in
            try store.files.markTried(id, for: peer)
        } completion: { [self] result in
            guard !entry.isRemoved else { return }
            // Without that mark, a cancellation after a restart would say that the file had never left.
            if let error = result.failure { return ended(entry, error: .store(error), pause: .seconds(1)) }
            upload(entry)
        }
    }

    private func upload(_ entry: Entry) {
        spooler.open(entry.transfer.offer, for: entry.transfer.peer.id) { [self] result in
            guard !entry.isRemoved else { return }
            guard case .success(let source) = result else {
                let isLost = result.failure?.name == .sourceChanged
                return isLost ? remove(entry, error: result.failure) : ended(entry, error: result.failure)
            }
            entry.upload = uploads.start(entry.transfer, source: source, timeout: nil) {
                [weak self, weak entry] error in
                if let entry { self?.ended(entry, error: error) }
            }
        }
    }

    /// Only the recipient's own no is final; anything else may mend.
    private func ended(_ entry: Entry, error: TransferFailure?, pause: Duration = FileQueue.retryDelay) {
        guard !entry.isRemoved else { return }
        entry.isRunning = false
        entry.upload = nil
        guard let error,
            ![.declined, .notAllowed, .cancelled, .invalidArchive, .tooLarge].contains(error.name)
        else {
            return remove(entry, error: error)
        }
        entry.transfer.announce(.heldUp(error))
        entry.transfer.enter(.queued)
        entry.retryAt = runtime.now + pause
        wake(entry.transfer.peer.id)
    }

    private func remove(_ entry: Entry, error: TransferFailure?) {
        let (id, peer) = (entry.transfer.offer.id, entry.transfer.peer.id)
        guard !entry.isRemoved, let line = lines[peer] else { return }
        line.remove(entry)
        if line.entries.isEmpty { lines[peer] = nil }
        count -= 1
        recipients[id] = recipients[id].flatMap { $0 > 1 ? $0 - 1 : nil }
        removals.append((id, peer, isLast: recipients[id] == nil))
        runtime.loop.afterThisEvent { [self] in saveRemovals() }
        entry.upload?.stop(.cancelled)
        entry.transfer.end(failure: error)
        wake(peer)
    }

    /// Happens by itself after each event, and again later if it fails. Call it to learn how it went.
    package func saveRemovals(completion: @escaping (StoreError?) -> Void = { _ in }) {
        guard !removals.isEmpty else { return completion(nil) }
        let batch = removals
        removals = []
        storage.write { store throws(StoreError) in
            try store.files.remove(batch.map { ($0.id, $0.peer) })
        } completion: { [self] result in
            if result.failure == nil {
                spooler.remove(batch.filter(\.isLast).map(\.id))
            } else {
                removals += batch
                saveRetry.fire(noLaterThan: runtime.now + Self.retryDelay)
            }
            completion(result.failure)
        }
    }
}
