import Linux
import Model
import Session
import Store
import Systemd

/// Spooled files that wait for their recipients. Each peer gets its own one at a time, oldest first.
final class FileQueue {
    private static let maxEntries = 16384
    private static let retryDelay = Duration.seconds(30)

    private final class Entry {
        let transfer: Transfer
        let expiry: Duration?
        let demand: Demand
        var isRunning = false
        var stopUpload: ((PeerError.Name) -> Void)?
        var retryAt = Instant.zero

        init(_ transfer: Transfer, expiry: Duration?) {
            (self.transfer, self.expiry, demand) = (transfer, expiry, Demand(transfer.peer, for: .queue))
        }
    }

    private let node: Node
    private let roster: Roster
    private let storage: Storage
    private let outbox: OutboxService
    private let uploads: Uploads
    private var entries: [Entry] = []
    private lazy var timer = Timer(on: node.loop) { [unowned self] in advance() }

    init(
        _ saved: [QueuedFile], node: Node, roster: Roster, storage: Storage, outbox: OutboxService,
        uploads: Uploads
    ) {
        (self.node, self.roster, self.storage, self.outbox, self.uploads) = (
            node, roster, storage, outbox, uploads
        )
        saved.forEach(adopt)
        if uploads.spool.exists {
            uploads.writing.run { [spool = uploads.spool] in spool.removeAll(but: Set(saved.map(\.id))) }
        }
        roster.linkObservers.append { [unowned self] peer in
            for entry in entries where entry.transfer.peer === peer { entry.retryAt = .zero }
            if !entries.isEmpty { timer.fire(at: node.now) }
        }
    }

    /// The file is in the spool already.
    func add(
        _ offer: FileOffer, for peers: [PeerID], ttl: Duration?, completion: @escaping (PeerError?) -> Void
    ) {
        let fail = { [uploads] (error: PeerError) in
            uploads.writing.run { [spool = uploads.spool] in spool.remove(offer.id) }
            completion(error)
        }
        guard entries.count + peers.count <= Self.maxEntries else {
            return fail(
                PeerError(.noSpace, "\(Self.maxEntries) files are queued already; see `peerctl transfers`"))
        }
        let clock = outbox.clock
        let files = peers.map {
            QueuedFile(id: offer.id, peer: $0, header: offer.header, expiry: ttl.map { clock.reading + $0 })
        }
        storage.write { store throws(StoreError) in
            try store.outbox.save(clock)
            try store.files.add(files)
        } completion: { [self] result in
            if let error = result.failure { return fail(error) }
            files.forEach(adopt)
            completion(nil)
        }
    }

    private func adopt(_ file: QueuedFile) {
        guard let offer = try? FileOffer(header: file.header) else { return }
        let transfer = Transfer(
            id: file.id.description, peer: roster.peer(file.peer), offer: offer, isSending: true,
            state: .queued)
        let entry = Entry(transfer, expiry: file.expiry)
        transfer.stop = { [unowned self, unowned entry] reason in
            // The daemon's end is not the file's.
            if reason == .cancelled { remove(entry, error: PeerError(reason, "the transfer was cancelled")) }
        }
        entries.append(entry)
        uploads.transfers.add(transfer)
        timer.fire(at: node.now)
    }

    private func advance() {
        let (now, reading) = (node.now, outbox.clock.reading)
        var seen: Set<PeerID> = []
        for entry in entries {
            let transfer = entry.transfer
            if let expiry = entry.expiry, transfer.state != .running || !transfer.peer.isConnected {
                guard expiry > reading else {
                    remove(entry, error: PeerError(.timeout, "its time to live ran out"))
                    continue
                }
            }
            if let expiry = entry.expiry { timer.fire(noLaterThan: now + max(expiry - reading, .seconds(1))) }
            guard seen.insert(transfer.peer.id).inserted, !entry.isRunning, transfer.peer.isConnected else {
                continue
            }
            if now >= entry.retryAt { send(entry) } else { timer.fire(noLaterThan: entry.retryAt) }
        }
    }

    private func send(_ entry: Entry) {
        entry.isRunning = true
        uploads.reading.run { [spool = uploads.spool, offer = entry.transfer.offer] in
            let file = try spool.open(offer.id, size: offer.size)
            return (file, try file.status())
        } completion: { [self] result in
            guard entries.contains(where: { $0 === entry }) else { return }
            guard case .success(let (file, status)) = result else {
                let isLost = result.failure?.name == .sourceChanged
                return isLost ? remove(entry, error: result.failure) : ended(entry, error: result.failure)
            }
            entry.stopUpload = uploads.start(
                entry.transfer, source: FileSource(file, as: status, on: uploads.reading), timeout: nil
            ) {
                [unowned self, weak entry] error, _ in
                if let entry { ended(entry, error: error) }
            }
        }
    }

    /// Only the recipient's own no is final; anything else may mend.
    private func ended(_ entry: Entry, error: PeerError?) {
        guard entries.contains(where: { $0 === entry }) else { return }
        (entry.isRunning, entry.stopUpload) = (false, nil)
        guard let error, ![.declined, .cancelled, .invalidArchive].contains(error.name) else {
            return remove(entry, error: error)
        }
        entry.transfer.peer.log(.warning, "the queued file \(entry.transfer.offer.name) is held up: \(error)")
        entry.transfer.enter(.queued)
        entry.retryAt = node.now + Self.retryDelay
        timer.fire(noLaterThan: entry.retryAt)
    }

    private func remove(_ entry: Entry, error: PeerError?) {
        let (id, peer) = (entry.transfer.offer.id, entry.transfer.peer.id)
        entries.removeAll { $0 === entry }
        node.loop.afterThisEvent { withExtendedLifetime(entry) {} }
        entry.stopUpload?(.cancelled)
        uploads.transfers.end(entry.transfer, error: error)
        let isLast = !entries.contains { $0.transfer.offer.id == id }
        storage.write { store throws(StoreError) in
            try store.files.remove(id, for: peer)
        } completion: {
            [uploads] result in
            if isLast, result.failure == nil {
                uploads.writing.run { [spool = uploads.spool] in spool.remove(id) }
            }
        }
        timer.fire(at: node.now)
    }
}
