import Disk
import Linux
import Model
import Runtime
import Session

/// The spool, on the disk's workers. It holds what can be read only once but must go several ways, or wait.
final class Spooler {
    private enum Party { case copying, reading, removing }

    /// Of the IDs of the copies that this daemon makes.
    let run: Nonce

    private let spool: Spool
    private let pool: DiskPool
    private let removing: DiskWorker
    /// The pieces that have been read, and wait to be written.
    private let unwritten: MemoryClaim
    private var copyCount = 0

    init(_ spool: Spool, runtime: Runtime) {
        self.spool = spool
        run = runtime.loop.randomNonce()
        pool = DiskPool(loop: runtime.loop)
        removing = pool.worker(line: Party.removing, of: Party.removing)
        unwritten = MemoryClaim(on: MemoryAccount(in: runtime.memory))
    }

    /// Copies all of `source` to the spool, and gives it back as a source that can be rewound. Copies of one
    /// `series` take turns on the disk.
    func copy(
        _ source: any ByteSource, for offer: FileOffer, in series: MessageID, isKept: Bool,
        isCancelled: @escaping () -> Bool, completion: @escaping (Result<FileSource, TransferFailure>) -> Void
    ) {
        let worker = pool.worker(line: series, of: Party.copying)
        func finish(_ result: Result<FileSource, TransferFailure>) {
            copyCount -= 1
            if result.failure != nil { worker.run { [spool] in spool.remove(offer.id) } }
            completion(result)
        }
        func fill(_ file: WorkerOwned<FileDescriptor>) {
            guard !isCancelled() else { return finish(.failure(.cancelled)) }
            source.read(upTo: pieceBytes(sharedBy: copyCount)) { [self] result in
                guard case .success(let bytes) = result else {
                    return result.failure.map { finish(.failure($0)) } ?? ()
                }
                unwritten.bytes += bytes.count
                file.run { file -> FileStatus? in
                    try file.append([bytes[...]], leavingHoles: offer.isSparse)
                    if bytes.isEmpty, isKept { try file.sync() }
                    return bytes.isEmpty ? try file.status() : nil
                } completion: { [self] result in
                    unwritten.bytes -= bytes.count
                    switch result {
                    case .success(let status?): finish(.success(FileSource(file, as: status)))
                    case .success(nil): fill(file)
                    case .failure(let error): finish(.failure(error))
                    }
                }
            }
        }
        copyCount += 1
        worker.run { [spool] in
            try spool.create(offer.id, size: offer.size, isKept: isKept)
        } completion: { result in
            switch result {
            case .success(let file): fill(WorkerOwned(file, on: worker))
            case .failure(let error): finish(.failure(error))
            }
        }
    }

    /// A copy that was kept. Fails with `sourceChanged` if it is lost.
    func open(
        _ offer: FileOffer, for peer: PeerID,
        completion: @escaping (Result<FileSource, TransferFailure>) -> Void
    ) {
        let worker = pool.worker(line: peer, of: Party.reading)
        worker.run { [spool] in
            let file = try spool.open(offer.id, size: offer.size)
            return (file, try file.status())
        } completion: { result in
            completion(result.map { FileSource(WorkerOwned($0.0, on: worker), as: $0.1) })
        }
    }

    func remove(_ ids: [MessageID]) { removing.run { [spool] in ids.forEach(spool.remove) } }

    func removeAll(but ids: Set<MessageID>, onFailure: @escaping (TransferFailure) -> Void) {
        guard spool.mayExist else { return }
        removing.run { [spool, run] in
            try spool.removeAll(but: ids, orOf: run)
        } completion: {
            $0.failure.map(onFailure)
        }
    }
}
