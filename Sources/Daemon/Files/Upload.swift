import Disk
import Model
import Session
import Systemd

/// Sends one file to one peer, starting again in each new session from wherever the peer has got to.
final class Upload {
    private static let shortestPause = Duration.milliseconds(500)
    private static let longestPause = Duration.seconds(8)

    /// One channel's worth of the work.
    private final class Attempt {
        let channel: Channel
        let checksum = Checksum()
        /// Where the peer wants us to begin, once it has said. What comes before is read only for the checksum.
        var start: Int64?
        var position: Int64 = 0
        var isReading = false
        /// How many bytes the channel has been given, once it has them all.
        var totalBytes: Int64?
        /// The session's counts of frames at the last look.
        var frames: (acknowledged: UInt64, received: UInt64)?

        init(channel: Channel) { self.channel = channel }

        /// Until the checksum has left, an abort is sure to keep the file from arriving.
        var hasSentAll: Bool { totalBytes.map { channel.framedBytes >= $0 } == true }
    }

    private let transfer: Transfer
    private let timeout: Duration?
    private var source: any ByteSource
    private var attempt: Attempt?
    private var demand: Demand?
    private var mismatches = 0
    private var completion: ((PeerError?) -> Void)?
    private var stall = StallClock()
    /// The furthest place in the file that any attempt has sent.
    private var furthest: Int64 = 0
    /// How many attempts in a row the peer has ended without getting further.
    private var fruitlessAttempts = 0
    private var wasConnected: Bool?
    private lazy var deadline = Timer(on: peer.node.loop) { [unowned self] in timeOut() }
    private lazy var retry = Timer(on: peer.node.loop) { [unowned self] in peerChanged() }

    /// `timeout` is how long the peer may be out of reach, or be reached to no avail. Without one, no user is
    /// waiting.
    init(
        _ transfer: Transfer, source: any ByteSource, timeout: Duration?,
        completion: @escaping (PeerError?) -> Void
    ) {
        self.transfer = transfer
        self.source = source
        self.timeout = timeout
        self.completion = completion
        if timeout != nil { demand = Demand(peer, for: .use) { [weak self] in self?.finish($0) } }
        transfer.isPastStopping = { [weak self] in self?.awaitsReceipt == true }
    }

    var peer: Peer { transfer.peer }

    private var awaitsReceipt: Bool { attempt?.hasSentAll == true && peer.isConnected }

    /// Whether its bytes are on their way, over a link that carries them.
    var isMoving: Bool {
        noteSessionProgress()
        return transfer.state == .running && peer.isConnected && !stall.isStalled
    }

    func stop(_ reason: PeerError.Name) {
        finish(PeerError(reason, reason == .stopping ? "the daemon stopped" : "the transfer was cancelled"))
    }

    /// The session has a new link.
    func linkChanged() {
        if wasConnected == true, attempt != nil { setBack() }
        peerChanged()
    }

    /// Also starts it.
    func peerChanged() {
        guard completion != nil else { return }
        if !peer.isConnected, wasConnected != false { setBack() }
        wasConnected = peer.isConnected
        guard completion != nil, peer.isConnected, retry.deadline == nil else { return }
        if attempt == nil, let channel = peer.session.multiplexer?.open(.file, header: transfer.offer.header)
        {
            channel.isBulk = true
            channel.onChange = { [weak self] in self?.channelChanged() }
            attempt = Attempt(channel: channel)
            noteSessionProgress()
        }
        // From here it may wait for a user, a turn or a slow disk. The next setback looks at the time again.
        stall.working(at: peer.node.now)
        deadline.fire(at: nil)
    }

    private func setBack() {
        noteSessionProgress()
        stall.setBack(at: peer.node.now)
        guard let timeout, let since = stall.since else { return }
        if peer.node.now >= since + timeout, stall.isStalled { return timeOut() }
        deadline.fire(at: since + timeout)
    }

    /// The link works if it has delivered frames of ours, or has brought some while we had none to send.
    private func noteSessionProgress() {
        guard let attempt, attempt.channel.failure == nil, let session = peer.session.multiplexer else {
            return
        }
        let (acknowledged, isWaiting) = session.delivery
        if let last = attempt.frames,
            acknowledged > last.acknowledged || (!isWaiting && session.received > last.received)
        {
            stall.progressed()
        }
        attempt.frames = (acknowledged, session.received)
    }

    private func timeOut() {
        let cause =
            stall.isStalled && (peer.isConnected || peer.hasSession)
            ? "it is reached again and again, but the file gets no further; see `peerctl doctor` on both machines"
            : peer.outreach.obstacle
        finish(PeerError(.timeout, "timed out sending to \(peer.label): \(cause)"))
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
                guard attempt.start == nil else { continue }
                attempt.start = offset
                // It would have said `done` if an earlier attempt had arrived.
                transfer.mayHaveArrived = false
                transfer.enter(.running)
            case .savedAs(let name): transfer.savedAs = name
            case .done:
                transfer.progress(to: transfer.offer.size ?? attempt.position)
                return finish(nil)
            case .refused(let reason, let cause): return failed(reason, cause: cause, attempt)
            }
        }
        if let failure = attempt.channel.failure ?? (attempt.channel.hasPeerEnded ? .protocolError : nil) {
            return failed(failure, cause: "", attempt)
        }
        pump(attempt)
    }

    private func pump(_ attempt: Attempt) {
        guard let start = attempt.start, !attempt.isReading, attempt.totalBytes == nil,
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
            if attempt.position > furthest {
                furthest = attempt.position
                fruitlessAttempts = 0
                stall.progressed()
            }
            transfer.progress(to: attempt.position)
            guard bytes.isEmpty else { return pump(attempt) }
            attempt.channel.endChunks()
            attempt.channel.write(attempt.checksum.value[...])
            if attempt.channel.failure == nil { attempt.totalBytes = attempt.channel.writtenBytes }
        }
    }

    private func failed(_ reason: PeerError.Name, cause: String, _ attempt: Attempt) {
        // Only these say that the peer has not kept the file, and never will.
        let refusals: [PeerError.Name] = [
            .declined, .timeout, .cancelled, .notTrusted, .busy, .noSpace, .peerFull, .invalidArchive,
            .checksumMismatch, .tooLarge,
        ]
        if attempt.hasSentAll, !refusals.contains(reason) { transfer.mayHaveArrived = true }
        self.attempt = nil
        attempt.channel.abort(.cancelled)
        if reason == .checksumMismatch { mismatches += 1 }
        guard [.peerUnreachable, .busy, .checksumMismatch].contains(reason), mismatches <= 1 else {
            return finish(PeerError(reason, explanation(of: reason, cause: cause)))
        }
        guard let rewound = source.rewound() else {
            return finish(
                PeerError(
                    .interrupted, "the transfer to \(peer.label) was interrupted; send it again to go on"))
        }
        source = rewound
        transfer.enter(.connecting)
        guard reason == .peerUnreachable else { return retry.fire(after: Self.shortestPause) }
        setBack()
        guard fruitlessAttempts > 0 else {
            fruitlessAttempts = 1
            return peerChanged()
        }
        retry.fire(after: min(Self.shortestPause * (1 << min(fruitlessAttempts - 1, 8)), Self.longestPause))
        fruitlessAttempts += 1
    }

    private func finish(_ error: PeerError?) {
        guard let completion = completion.take() else { return }
        if attempt?.hasSentAll == true { transfer.mayHaveArrived = true }
        attempt.take()?.channel.abort(error?.name ?? .cancelled)
        demand = nil
        deadline.fire(at: nil)
        retry.fire(at: nil)
        withExtendedLifetime(self) { completion(error) }
    }

    /// `cause` is in the peer's own words, or empty.
    private func explanation(of reason: PeerError.Name, cause: String) -> String {
        let label = peer.label
        switch reason {
        case .declined: return "\(label) declined the file"
        case .timeout: return "nobody on \(label) accepted the offer in time"
        case .cancelled: return "the transfer was cancelled on \(label)"
        case .notTrusted: return "\(label) has stopped trusting us"
        case .noSpace: return "the disk of \(label) has no room for it; make room there"
        case .tooLarge: return "the disk of \(label) takes no file of that size"
        case .peerFull: return "the inbox of \(label) is full; see `peerctl doctor` there"
        case .invalidArchive where cause.isEmpty:
            return
                "\(label) refused the folder's archive, which may hold only plain files and folders inside it"
        case .invalidArchive: return "\(label) did not take the folder, and says: \(cause)"
        case .checksumMismatch: return "the copy on \(label) differed from the source twice; check both disks"
        case .storageFailed where cause.isEmpty: return "\(label) could not write the file; see its log"
        case .storageFailed: return "\(label) could not write the file, and says: \(cause)"
        default: return "\(label) did not take the file (\(reason.text))"
        }
    }
}
