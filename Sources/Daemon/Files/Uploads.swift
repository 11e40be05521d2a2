import Model

/// The uploads under way, each told when its peer changes.
final class Uploads {
    static let maxUploads = 4096

    private var uploads: [PeerID: [Upload]] = [:]

    init(roster: Roster) {
        roster.changeObservers.append { [unowned self] peer in
            for upload in uploads[peer.id] ?? [] { upload.peerChanged() }
        }
        roster.linkObservers.append { [unowned self] peer in
            for upload in uploads[peer.id] ?? [] { upload.linkChanged() }
        }
    }

    var isFull: Bool { uploads.values.reduce(0) { $0 + $1.count } >= Self.maxUploads }

    /// It is kept until it ends. The caller adds and ends the transfer.
    func start(
        _ transfer: Transfer, source: any ByteSource, timeout: Duration?,
        completion: @escaping (PeerError?) -> Void
    ) -> Upload {
        let id = transfer.peer.id
        weak var finished: Upload?
        let upload = Upload(transfer, source: source, timeout: timeout) { [unowned self] error in
            uploads[id]?.removeAll { $0 === finished }
            if uploads[id]?.isEmpty == true { uploads[id] = nil }
            completion(error)
        }
        finished = upload
        uploads[id, default: []].append(upload)
        upload.peerChanged()
        return upload
    }
}
