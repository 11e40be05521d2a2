import Mesh
import Model
import Runtime

/// Keeps the uploads that are under way.
final class Uploads {
    private let loop: any EventLoop
    private var uploads: [PeerID: [Upload]] = [:]

    init(loop: any EventLoop) { self.loop = loop }

    var count: Int { uploads.values.reduce(0) { $0 + $1.count } }

    func tell(_ event: UploadState.Event, about peer: Peer) {
        for upload in uploads[peer.id] ?? [] { upload.follow(event) }
    }

    /// The caller ends the transfer.
    func start(
        _ transfer: Transfer, source: any ByteSource, timeout: Duration?,
        completion: @escaping (TransferFailure?) -> Void
    ) -> Upload {
        let id = transfer.peer.id
        let upload = Upload(transfer, source: source, timeout: timeout, loop: loop) { [weak self] failure in
            self?.uploads[id]?.removeAll { $0.transfer === transfer }
            if self?.uploads[id]?.isEmpty == true { self?.uploads[id] = nil }
            completion(failure)
        }
        upload.siblingCount = { [weak self] in self?.uploads[id]?.count ?? 1 }
        uploads[id, default: []].append(upload)
        upload.follow(.started)
        return upload
    }
}
