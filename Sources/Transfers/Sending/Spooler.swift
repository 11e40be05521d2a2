import Disk
import Linux
import Model
import Session

/// The spool, on the disk's workers. It holds what can be read only once but must go several ways, or wait.
final class Spooler {
    private let spool: Spool
    private let reading: DiskWorker
    private let writing: DiskWorker

    init(_ spool: Spool, reading: DiskWorker, writing: DiskWorker) {
        self.spool = spool
        self.reading = reading
        self.writing = writing
    }

    /// Copies all of `source` to the spool, and gives it back as a source that can be rewound.
    func copy(
        _ source: any ByteSource, for offer: FileOffer, isKept: Bool, isCancelled: @escaping () -> Bool,
        completion: @escaping (Result<(source: FileSource, size: Int64), TransferFailure>) -> Void
    ) {
        func fail(_ error: TransferFailure) {
            remove([offer.id])
            completion(.failure(error))
        }
        func fill(_ file: FileDescriptor) {
            guard !isCancelled() else { return fail(.cancelled) }
            source.read { [self] result in
                guard case .success(let bytes) = result else { return result.failure.map(fail) ?? () }
                writing.run { () -> FileStatus? in
                    try file.append([bytes[...]], leavingHoles: offer.isSparse)
                    if bytes.isEmpty, isKept { try file.sync() }
                    return bytes.isEmpty ? try file.status() : nil
                } completion: { [self] result in
                    switch result {
                    case .success(let status?):
                        completion(.success((FileSource(file, as: status, on: reading), status.size)))
                    case .success(nil): fill(file)
                    case .failure(let error): fail(error)
                    }
                }
            }
        }
        writing.run { [spool] in
            try spool.create(offer.id, size: offer.size, isKept: isKept)
        } completion: { result in
            switch result {
            case .success(let file): fill(file)
            case .failure(let error): fail(error)
            }
        }
    }

    /// A copy that was kept. Fails with `sourceChanged` if it is lost.
    func open(_ offer: FileOffer, completion: @escaping (Result<FileSource, TransferFailure>) -> Void) {
        reading.run { [spool] in
            let file = try spool.open(offer.id, size: offer.size)
            return (file, try file.status())
        } completion: { [reading] result in
            completion(result.map { FileSource($0.0, as: $0.1, on: reading) })
        }
    }

    func remove(_ ids: [MessageID]) { writing.run { [spool] in ids.forEach(spool.remove) } }

    func removeAll(but ids: Set<MessageID>, onFailure: @escaping (TransferFailure) -> Void) {
        guard spool.mayExist else { return }
        writing.run { [spool] in
            try spool.removeAll(but: ids)
        } completion: {
            $0.failure.map(onFailure)
        }
    }
}
