import Disk
import Model
import Session
import Systemd

/// Sends one file to one peer, starting again in each new session from wherever the peer has got to.
final class Upload {
    private static let retryDelay = Duration.milliseconds(500)

    /// One channel's worth of the work.
    private final class Attempt {
        let channel: Channel
        let checksum = Checksum()
        /// Where the peer wants us to begin, once it has said. What comes before is read only for the checksum.
        var start: Int64?
        var position: Int64 = 0
        var isReading = false
        var hasSentAll = false

        init(channel: Channel) { self.channel = channel }
    }

    private let transfer: Transfer
    private let timeout: Duration?
    private var source: any ByteSource
    private var attempt: Attempt?
    private var demand: Demand?
    private var mismatches = 0
    private var completion: ((PeerError?, _ mayHaveArrived: Bool) -> Void)?
    private var mayHaveArrived = false
    private lazy var absence = Timer(on: peer.node.loop) { [unowned self] in
        finish(PeerError(.timeout, "timed out sending to \(peer.label): \(peer.outreach.obstacle)"))
    }
    private lazy var retry = Timer(on: peer.node.loop) { [unowned self] in peerChanged() }

    /// `timeout` is how long the peer may be out of reach. Without one, no user is waiting.
    init(
        _ transfer: Transfer, source: any ByteSource, timeout: Duration?,
        completion: @escaping (PeerError?, Bool) -> Void
    ) {
        (self.transfer, self.source, self.timeout, self.completion) = (transfer, source, timeout, completion)
        if timeout != nil { demand = Demand(peer, for: .use) { [weak self] in self?.finish($0) } }
    }

    var peer: Peer { transfer.peer }

    func stop(_ reason: PeerError.Name) {
        finish(PeerError(reason, reason == .stopping ? "the daemon stopped" : "the transfer was cancelled"))
    }

    /// Also starts it.
    func peerChanged() {
        guard completion != nil else { return }
        guard peer.isConnected else { return absence.fire(noLaterThan: timeout.map { peer.node.now + $0 }) }
        absence.fire(at: nil)
        guard attempt == nil, retry.deadline == nil,
            let channel = peer.session.multiplexer?.open(.file, header: transfer.offer.header)
        else { return }
        channel.isBulk = true
        channel.onChange = { [weak self] in self?.channelChanged() }
        attempt = Attempt(channel: channel)
    }

    private func channelChanged() {
        guard let attempt else { return }
        while let reply = FileReply.take(from: attempt.channel) {
            switch reply {
            case .offered(let number):
                guard attempt.start == nil else { continue }
                transfer.offerID = String(number, radix: 16).zeroPadded(to: 8)
                transfer.enter(.offered)
            case .start(let offset):
                attempt.start = attempt.start ?? offset
                transfer.enter(.running)
            case .done:
                transfer.progress(to: transfer.offer.size ?? attempt.position)
                return finish(nil)
            }
        }
        if let failure = attempt.channel.failure ?? (attempt.channel.hasPeerEnded ? .protocolError : nil) {
            return failed(failure, attempt)
        }
        pump(attempt)
    }

    private func pump(_ attempt: Attempt) {
        guard let start = attempt.start, !attempt.isReading, !attempt.hasSentAll,
            attempt.position < start || attempt.channel.room > 0
        else { return }
        attempt.isReading = true
        source.read { [weak self] result in
            guard let self, self.attempt === attempt else { return }
            attempt.isReading = false
            guard case .success(let bytes) = result else { return finish(result.failure) }
            attempt.checksum.add(bytes[...])
            attempt.channel.writeChunk(bytes.dropFirst(Int(clamping: max(0, start - attempt.position))))
            attempt.position += Int64(bytes.count)
            transfer.progress(to: attempt.position)
            guard bytes.isEmpty else { return pump(attempt) }
            attempt.channel.endChunks()
            attempt.channel.write(attempt.checksum.value[...])
            attempt.hasSentAll = true
        }
    }

    private func failed(_ reason: PeerError.Name, _ attempt: Attempt) {
        // The peer's own word settles what became of this copy; the end of a session does not.
        if attempt.hasSentAll, [.peerUnreachable, .storageFailed].contains(reason) { mayHaveArrived = true }
        self.attempt = nil
        attempt.channel.abort(.cancelled)
        if reason == .checksumMismatch { mismatches += 1 }
        guard [.peerUnreachable, .busy, .checksumMismatch].contains(reason), mismatches <= 1 else {
            return finish(explain(reason))
        }
        guard let rewound = source.rewound() else {
            return finish(
                PeerError(
                    .interrupted, "the transfer to \(peer.label) was interrupted; send it again to go on"))
        }
        source = rewound
        transfer.enter(.connecting)
        if reason == .peerUnreachable { peerChanged() } else { retry.fire(after: Self.retryDelay) }
    }

    private func finish(_ error: PeerError?) {
        guard let completion = completion.take() else { return }
        let isUnknown = mayHaveArrived || attempt?.hasSentAll == true
        attempt.take()?.channel.abort(error?.name ?? .cancelled)
        demand = nil
        absence.fire(at: nil)
        withExtendedLifetime(self) { completion(error, isUnknown) }
    }

    private func explain(_ reason: PeerError.Name) -> PeerError {
        let cause =
            switch reason {
            case .declined: "\(peer.label) declined the file"
            case .timeout: "nobody on \(peer.label) accepted the offer in time"
            case .cancelled: "the transfer was cancelled on \(peer.label)"
            case .notTrusted: "\(peer.label) has stopped trusting us"
            case .noSpace: "the disk of \(peer.label) has no room for it; make room there"
            case .peerFull: "the inbox of \(peer.label) is full; see `peerctl doctor` there"
            case .invalidArchive:
                "\(peer.label) refused the folder's archive, which may hold only plain files and folders inside it"
            case .checksumMismatch:
                "the copy on \(peer.label) differed from the source twice; check both disks"
            case .storageFailed: "\(peer.label) could not write the file; see its log"
            default: "\(peer.label) did not take the file (\(reason.text))"
            }
        return PeerError(reason, cause)
    }
}
