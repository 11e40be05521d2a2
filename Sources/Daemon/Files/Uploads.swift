import ControlProtocol
import Disk
import Linux
import Model
import Session

/// Sends files. What can be read only once but must go several ways, or wait, is spooled first.
final class Uploads {
    static let maxUploads = 4096

    let spool: Spool
    let reading: DiskThread
    let writing: DiskThread
    let transfers: Transfers

    private var uploads: [PeerID: [Upload]] = [:]

    init(spool: Spool, node: Node, roster: Roster, transfers: Transfers, writing: DiskThread) {
        (self.spool, self.transfers, self.writing, reading) = (
            spool, transfers, writing, DiskThread(loop: node.loop)
        )
        let notify: (Peer) -> Void = { [unowned self] peer in
            for upload in uploads[peer.id] ?? [] { upload.peerChanged() }
        }
        roster.changeObservers.append(notify)
        roster.linkObservers.append(notify)
    }

    var isFull: Bool { uploads.values.reduce(0) { $0 + $1.count } >= Self.maxUploads }

    /// Returns what stops it. The caller adds and ends the transfer.
    func start(
        _ transfer: Transfer, source: any ByteSource, timeout: Duration?,
        completion: @escaping (PeerError?, _ mayHaveArrived: Bool) -> Void
    ) -> (PeerError.Name) -> Void {
        let id = transfer.peer.id
        weak var finished: Upload?
        let upload = Upload(transfer, source: source, timeout: timeout) {
            [unowned self] error, mayHaveArrived in
            uploads[id]?.removeAll { $0 === finished }
            if uploads[id]?.isEmpty == true { uploads[id] = nil }
            completion(error, mayHaveArrived)
        }
        finished = upload
        uploads[id, default: []].append(upload)
        upload.peerChanged()
        return { [weak upload] in upload?.stop($0) }
    }

    /// Copies all of `source` to the spool, and gives it back as a source that can be rewound.
    func spool(
        _ source: any ByteSource, for offer: FileOffer, isKept: Bool, isCancelled: @escaping () -> Bool,
        completion: @escaping (Result<(source: FileSource, size: Int64), PeerError>) -> Void
    ) {
        func fail(_ error: PeerError) {
            writing.run { [spool] in spool.remove(offer.id) }
            completion(.failure(error))
        }
        func copy(to file: FileDescriptor) {
            guard !isCancelled() else { return fail(PeerError(.cancelled, "the transfer was cancelled")) }
            source.read { [self] result in
                guard case .success(let bytes) = result else { return result.failure.map(fail) ?? () }
                writing.run { () -> FileStatus? in
                    try file.append(bytes)
                    if bytes.isEmpty, isKept { try file.sync() }
                    return bytes.isEmpty ? try file.status() : nil
                } completion: { [self] result in
                    switch result {
                    case .success(let status?):
                        completion(.success((FileSource(file, as: status, on: reading), status.size)))
                    case .success(nil): copy(to: file)
                    case .failure(let error): fail(error)
                    }
                }
            }
        }
        writing.run { [spool] in
            try spool.create(offer.id, size: offer.size, isKept: isKept)
        } completion: { result in
            switch result {
            case .success(let file): copy(to: file)
            case .failure(let error): fail(error)
            }
        }
    }
}
