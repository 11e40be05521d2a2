import Compression
import Disk
import Mesh
import Model
import Runtime
import Session

/// Sends one file to one peer, by carrying out what its `UploadState` says on the channel and the source.
final class Upload {
    /// One channel's worth of the work.
    private final class Attempt {
        let channel: Channel
        let checksum = Checksum()
        /// Nil if the peer cannot unpack.
        var segments: SegmentWriter?
        /// What has just been read.
        var bytes: [UInt8] = []
        /// How many bytes the channel has been given, once it has them all.
        var totalBytes: Int64?
        /// The session's counts of frames at the last look.
        var frames: (acknowledged: UInt64, received: UInt64)?

        init(channel: Channel) { self.channel = channel }
    }

    let transfer: Transfer
    /// How many uploads go to its peer, this one among them.
    var siblingCount = { 1 }

    private let loop: any EventLoop
    private var state: UploadState
    private var source: any ByteSource
    private var attempt: Attempt?
    private var demand: Demand?
    private var completion: ((TransferFailure?) -> Void)?
    private lazy var deadline = Timer(on: loop) { [weak self] in self?.handle(.deadlinePassed) }
    private lazy var backOff = Timer(on: loop) { [weak self] in self?.follow(.backOffEnded) }

    /// Without a `timeout`, no user is waiting.
    init(
        _ transfer: Transfer, source: any ByteSource, timeout: Duration?, loop: any EventLoop,
        completion: @escaping (TransferFailure?) -> Void
    ) {
        self.transfer = transfer
        self.source = source
        self.loop = loop
        self.completion = completion
        state = UploadState(size: transfer.offer.size, timeout: timeout)
        if timeout != nil {
            demand = Demand(peer, for: .use) { [weak self] in self?.handle(.stopped(.unreached($0))) }
        }
        transfer.isPastStoppingNow = { [weak self] in
            self.map { $0.hasSentAll && $0.peer.isConnected } == true
        }
    }

    private var peer: Peer { transfer.peer }
    private var hasSentAll: Bool {
        attempt.flatMap { it in it.totalBytes.map { it.channel.framedBytes >= $0 } } == true
    }

    /// Whether its bytes are on their way, over a link that carries them.
    var isMoving: Bool {
        noteSessionProgress()
        return transfer.state == .running && peer.isConnected && !state.stall.isStalled
    }

    func stop(_ reason: PeerError.Name) { handle(.stopped(.stopped(reason))) }

    /// For an event that concerns the link.
    func follow(_ event: UploadState.Event) {
        noteSessionProgress()
        handle(event)
    }

    private func handle(_ event: UploadState.Event) {
        let conditions = UploadState.Conditions(
            now: loop.now, isConnected: peer.isConnected && peer.multiplexer != nil,
            hasRoom: attempt?.channel.room ?? 0 > 0, hasSentAll: hasSentAll, canRewind: source.canRewind)
        attempt?.segments?.governor.note(hasRoom: conditions.hasRoom, now: conditions.now)
        state.handle(event, conditions).forEach(perform)
    }

    private func perform(_ action: UploadState.Action) {
        switch action {
        case .openChannel:
            var offer = transfer.offer
            offer.isSegmented = !peer.isOwn && peer.supports(.zstd)
            attempt = peer.multiplexer.map { Attempt(channel: $0.open(.file, header: offer.header)) }
            attempt?.segments = offer.isSegmented ? SegmentWriter() : nil
            attempt?.channel.isBulk = true
            attempt?.channel.onChange = { [weak self] in self?.readChannel() }
            noteSessionProgress()
        case .closeChannel: attempt.take()?.channel.abort(.cancelled)
        case .rewind: source = source.rewound()
        case .read: attempt.map(readSource)
        case .send(let skipped):
            guard let attempt else { return }
            attempt.checksum.add(attempt.bytes[...])
            let (channel, bytes) = (attempt.channel, attempt.bytes.dropFirst(skipped))
            if attempt.segments?.write(bytes, to: channel.writeChunk) == nil { channel.writeChunk(bytes) }
            attempt.bytes = []
        case .sendChecksum:
            guard let attempt else { return }
            attempt.channel.endChunks()
            attempt.channel.write(attempt.checksum.value[...])
            if attempt.channel.failure == nil { attempt.totalBytes = attempt.channel.writtenBytes }
        case .backOff(let pause): backOff.fire(after: pause)
        case .setDeadline(let instant): deadline.fire(at: instant)
        case .enter(let state): transfer.enter(state)
        case .progress(let bytes): transfer.progress(to: bytes)
        case .noteOffer(let number): transfer.offerID = String(number, radix: 16).zeroPadded(to: 8)
        case .noteName(let name): transfer.savedAs = name
        case .noteMayHaveArrived(let mayHaveArrived): transfer.mayHaveArrived = mayHaveArrived
        case .timeOut(let isStalled): finish(.timedOut(isStalled && peer.hasSession ? nil : peer.obstacle))
        case .finish(let failure): finish(failure)
        }
    }

    private func readChannel() {
        guard let current = attempt else { return }
        while attempt === current, let reply = FileReply.take(from: current.channel) {
            handle(.replied(reply))
        }
        guard attempt === current else { return }
        let failure = current.channel.failure ?? (current.channel.hasPeerEnded ? .protocolError : nil)
        handle(failure.map { .channelFailed($0) } ?? .channelReady)
    }

    private func readSource(for current: Attempt) {
        source.read(upTo: pieceBytes(sharedBy: siblingCount())) { [weak self] result in
            guard let self, attempt === current else { return }
            switch result {
            case .success(let bytes):
                current.bytes = bytes
                handle(.read(bytes: bytes.count))
                handle(.channelReady)
            case .failure(let failure): handle(.stopped(failure))
            }
        }
    }

    /// The link works if it has delivered frames of ours, or has brought some while we had none to send.
    private func noteSessionProgress() {
        guard let attempt, attempt.channel.failure == nil, let session = peer.multiplexer else { return }
        let (acknowledged, isWaiting) = session.delivery
        if let last = attempt.frames,
            acknowledged > last.acknowledged || (!isWaiting && session.received > last.received)
        {
            state.stall.progressed()
        }
        attempt.frames = (acknowledged, session.received)
    }

    private func finish(_ failure: TransferFailure?) {
        attempt.take()?.channel.abort(failure?.name ?? .cancelled)
        demand = nil
        deadline.fire(at: nil)
        backOff.fire(at: nil)
        completion.take()?(failure)
    }
}
