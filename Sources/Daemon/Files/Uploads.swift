import Model

/// The uploads under way, each told when its peer changes.
final class Uploads {
    static let maxUploads = 4096

    private var uploads: [PeerID: [Upload]] = [:]

    init(roster: Roster) {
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
}
