import Disk
import Linux
import Model
import Runtime
import Store

/// What is in the receive directory, with what the database knows of each file.
package final class ReceivedFiles {
    package typealias Place = ReceiveDirectory.Place

    package struct Entry: Sendable {
        package let item: ReceiveDirectory.Item
        /// Nil for a file that somebody else put there, or that outlived its message in format 1.
        package let record: ReceivedFile?

        func fits(seq: Int?, scope: TopicScope) -> Bool {
            (seq == nil || seq == record?.seq) && scope.matches(record?.topic ?? "")
        }
    }

    private static let pageFiles = 1000
    /// How many are looked up in one read of the database, for which commits wait.
    private static let stepFiles = 250

    package let directory: ReceiveDirectory
    private let drive: DriveRecord
    private let runtime: Runtime
    private let storage: Storage
    private let inbox: any ArrivalInbox
    private let workers: ReceiveWorkers
    private let paused: PausedListings
    private var removing: Set<Place> = []
    private var isPrivate = false

    init(
        path: String, drive: DriveRecord, runtime: Runtime, storage: Storage, inbox: any ArrivalInbox,
        workers: ReceiveWorkers
    ) {
        directory = ReceiveDirectory(path: path, drive: drive)
        self.drive = drive
        self.runtime = runtime
        self.storage = storage
        self.inbox = inbox
        self.workers = workers
        paused = PausedListings(loop: runtime.loop, workers: workers)
    }

    /// One page, and the token for the next if there is one. That serves only the same user, and is refused
    /// if its listing is no longer kept.
    package func list(
        after token: String?, from sender: PeerID?, for user: UInt32,
        completion: @escaping (Result<(entries: [Entry], next: String?), TransferFailure>) -> Void
    ) throws(PeerError) {
        let listing = try token.map { token throws(PeerError) in try paused.take(token, of: user) }
        workers.listing.run { [directory] in
            try directory.list(continuing: listing, from: sender, limit: Self.pageFiles)
        } completion: { [self] result in
            switch result {
            case .success(let page):
                let next = page.rest.map { paused.keep($0, for: user) }
                describe(page.items[...]) { completion($0.map { ($0, next) }) }
            case .failure(let error): completion(.failure(error))
            }
        }
    }

    package func find(_ place: Place, completion: @escaping (Result<Entry?, TransferFailure>) -> Void) {
        workers.listing.run { [directory] in
            try directory.items(at: [place])
        } completion: { [self] result in
            switch result {
            case .success(let items): describe(items[...]) { completion($0.map(\.first)) }
            case .failure(let error): completion(.failure(error))
            }
        }
    }

    /// With a `seq`, only the file that it belongs to is opened. It answers nil if there is none in `scope`.
    package func open(
        _ place: Place, seq: Int?, in scope: TopicScope,
        completion: @escaping (Result<FileDescriptor?, TransferFailure>) -> Void
    ) {
        workers.listing.run { [directory] in
            try directory.open(place)
        } completion: { [self] opened in
            guard case .success(let file?) = opened else { return completion(opened) }
            // It is looked up afterwards, and then checked to be the same file, since
            // another may take its name.
            find(place) { [self] found in
                guard case .success(let entry?) = found, entry.fits(seq: seq, scope: scope) else {
                    return completion(found.map { _ in nil })
                }
                workers.listing.run(
                    { [directory] in
                        try directory.open(place)?.stamp().identity == file.stamp().identity ? file : nil
                    }, completion: completion)
            }
        }
    }

    /// With a `seq`, only the file that it belongs to is removed. It answers false if
    /// there is none in `scope`.
    package func remove(
        _ place: Place, seq: Int?, in scope: TopicScope,
        completion: @escaping (Result<Bool, TransferFailure>) -> Void
    ) {
        // A second removal could otherwise meet a new file of that name.
        guard removing.insert(place).inserted else { return completion(.success(false)) }
        let finish = { [self] (result: Result<Bool, TransferFailure>) in
            removing.remove(place)
            completion(result)
        }
        find(place) { [self] result in
            guard case .success(let entry?) = result, entry.fits(seq: seq, scope: scope) else {
                return finish(result.map { _ in false })
            }
            workers.removing(place).run { [directory] in
                try directory.remove(place.name, from: place.sender)
            } completion: { [self] result in
                if result.failure == nil, let record = entry.record { forget([record.seq]) }
                finish(result)
            }
        }
    }

    /// Forgets the files that were taken away behind our back, a page at a time.
    func forgetMissing(after seq: Int = 0) {
        storage.read { store throws(StoreError) in
            try store.received.files(after: seq, limit: Self.stepFiles)
        } completion: { [self] result in
            guard case .success(let files) = result, let last = files.last else { return }
            workers.sweeping.run { [directory] in
                let places = files.map { Place(sender: $0.sender, name: $0.name) }
                let present = Set(try directory.items(at: places).map(\.place))
                // It may be where the receive directory was before.
                return try zip(files, places).filter { file, place in
                    try !present.contains(place) && FilePath(file.path).stampIfPresent() == nil
                }.map(\.0.seq)
            } completion: { [self] result in
                guard case .success(let missing) = result else { return }
                if !missing.isEmpty { forget(missing) }
                forgetMissing(after: last.seq)
            }
        }
    }

    /// Closes the directory to all but the daemon, or opens it again.
    func setPrivate(_ isPrivate: Bool) {
        self.isPrivate = isPrivate
        // A daemon that has never had a file starts no worker for the disk.
        guard isPrivate || runtime.settings.receiveDirectory != nil || !Files.isMissing(directory.path) else {
            return
        }
        workers.listing.run { [directory] in
            try directory.setPrivate(isPrivate)
        } completion: { [self] result in
            guard isPrivate, let failure = result.failure else { return runtime.health.clear(.filesExposed) }
            runtime.health.report(.filesExposed(directory: directory.path, cause: failure.detail))
        }
    }

    /// Raises or clears the warning that the directory's drive is not mounted.
    package func checkDrive(completion: @escaping () -> Void = {}) {
        if isPrivate { setPrivate(true) }
        workers.listing.run { [directory] in
            try directory.missingDrive()
        } completion: { [self] result in
            switch result {
            case .success(let mountPoint?):
                runtime.health.report(
                    .driveMissing(
                        directory: directory.path, mountPoint: mountPoint.description, record: drive.path))
            case .success(nil): runtime.health.clear(.driveMissing)
            case .failure(let error):
                runtime.log(.warning, "cannot check the receive directory: \(error.detail)")
            }
            completion()
        }
    }

    /// Leaves out those that have no message yet.
    private func describe(
        _ items: ArraySlice<ReceiveDirectory.Item>, after earlier: [Entry] = [],
        completion: @escaping (Result<[Entry], TransferFailure>) -> Void
    ) {
        storage.read { store throws(StoreError) in
            var entries = earlier
            for item in items.prefix(Self.stepFiles) {
                let (name, sender) = (item.place.name, item.place.sender)
                guard try !store.received.isArriving(name, from: sender) else { continue }
                entries.append(Entry(item: item, record: try store.received.file(named: name, from: sender)))
            }
            return entries
        } completion: { [self] result in
            guard case .success(let entries) = result, items.count > Self.stepFiles else {
                return completion(result.mapError { .store($0) })
            }
            describe(items.dropFirst(Self.stepFiles), after: entries, completion: completion)
        }
    }

    /// If it fails, `forgetMissing` does it later.
    private func forget(_ seqs: [Int]) {
        inbox.dropRecentMessages()
        storage.write { store throws(StoreError) in
            try store.received.forget(seqs)
        }
    }
}
