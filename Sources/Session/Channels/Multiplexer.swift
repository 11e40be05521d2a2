import Model

/// One session's channels and numbered frames. It knows nothing of links, which is why it outlives them.
package final class Multiplexer {
    /// Channels that the peer has open at once. One more is aborted with `busy`.
    private static let maxPeerChannels = 1024
    /// Refusals that wait to be sent. Only a peer that opens without ever reading can pass it.
    private static let maxRefusals = 4096
    private static let maxHeaderBytes = 4096
    private static let maxDataBytes = 64 << 10
    /// A relay passes on only whole frames. Over a slow hop, a larger one would leave the far end with no sign
    /// of life for longer than it waits.
    private static let maxRelayedDataBytes = 16 << 10
    /// After this much has gone ahead of them, bulk channels get a frame, so that they are never starved.
    private static let maxBytesAheadOfBulk = 128 << 10
    /// An acknowledgement rides with other output, and goes alone only past these.
    private static let ackAfterFrames: UInt64 = 64
    private static let ackAfterDataBytes = 64 << 10

    package let id: Nonce
    /// Called when there is something new for the link to send.
    var onOutput: (() -> Void)?
    package private(set) var received: UInt64 = 0
    private(set) var hasEnded = false

    private var channels: [ChannelID: Channel] = [:]
    private var peerChannelCount = 0
    private var nextChannelID: ChannelID
    private var urgent = Queue<Channel>()
    private var bulk = Queue<Channel>()
    private var bytesAheadOfBulk = 0
    private var refusals = Queue<NumberedFrame>()
    private var changed: [Channel] = []
    private var log = ReplayLog()
    private var acknowledged: UInt64 = 0
    private var unacknowledgedBytes = 0

    init(id: Nonce, isLeader: Bool) {
        self.id = id
        nextChannelID = isLeader ? 1 : 2
    }

    /// No request, stream, file or relayed link is under way, and no message waits to be read or confirmed.
    package var isAtRest: Bool {
        channels.values.allSatisfy {
            ![.request, .stream, .file, .relay].contains($0.kind)
                && ($0.incoming.isEmpty || $0.kind == .routes) && !$0.awaitsReceipt
        }
    }

    /// How many of our frames the peer has acknowledged, and whether others still wait for that.
    package var delivery: (acknowledged: UInt64, isWaiting: Bool) { (log.acknowledged, log.frameCount > 0) }

    /// How full its queues are.
    package var backlog: Backlog {
        var backlog = Backlog(
            replayFrames: log.frameCount, replayBytes: log.dataBytes, channels: channels.count,
            scheduled: urgent.count + bulk.count)
        for channel in channels.values { backlog.include(channel) }
        return backlog
    }

    package func open(_ kind: Channel.Kind, header: [UInt8] = []) -> Channel {
        while channels[nextChannelID] != nil { nextChannelID &+= 2 }
        let channel = Channel(id: nextChannelID, kind: kind, header: header, isOurs: true)
        nextChannelID &+= 2
        adopt(channel)
        schedule(channel)
        return channel
    }

    /// Returns the channel if the frame opened one.
    func receive(_ frame: NumberedFrame) throws(ProtocolViolation) -> Channel? {
        received += 1
        unacknowledgedBytes += frame.dataBytes
        if isAckDue { onOutput?() }
        switch frame {
        case .nothing: break
        case .open(let id, let kind, let header): return try accept(id, kind: kind, header: header)
        case .data(let id, let bytes):
            try update(id) { channel throws(ProtocolViolation) in try channel.receive(bytes) }
        case .credit(let id, let bytes): update(id) { $0.receiveCredit(bytes) }
        case .end(let id): update(id) { $0.receiveEnd() }
        case .abort(let id, let reason): update(id) { $0.fail(reason) }
        }
        return nil
    }

    func acknowledge(_ count: UInt64) throws(ProtocolViolation) {
        if log.isFull { onOutput?() }
        try log.acknowledge(count)
    }

    /// A new link carries on after the `count` frames that the peer has.
    func resume(peerReceived count: UInt64) throws(ProtocolViolation) { try log.rewind(to: count) }

    /// Appends frames until `output` holds about `limit` bytes.
    func write(to output: inout [UInt8], limit: Int) {
        while output.count < limit, let frame = log.nextToReplay() ?? newFrame(limit: limit - output.count) {
            Frame.numbered(frame).write(to: &output)
        }
        if isAckDue || (received > acknowledged && !output.isEmpty) {
            Frame.ack(received: received).write(to: &output)
            (acknowledged, unacknowledgedBytes) = (received, 0)
        }
    }

    /// Calls `onChange` of each channel that has changed. Apart from `receive` and `write`, so that
    /// a burst of frames makes one call, and the callee is free to use the session.
    func notifyChannels() {
        while !changed.isEmpty {
            let batch = changed
            changed = []
            for channel in batch {
                channel.isChanged = false
                let onChange = channel.onChange
                if channel.isFinished { channel.onChange = nil }
                onChange?()
            }
        }
    }

    func failAll(_ reason: PeerError.Name) {
        hasEnded = true
        for id in channels.keys.sorted() { update(id) { $0.fail(reason) } }
        // Those that are left were waiting to send their aborts.
        for channel in channels.values { channel.fail(reason) }
    }

    func schedule(_ channel: Channel) {
        enqueue(channel)
        onOutput?()
    }

    func withdraw(_ channel: Channel) {
        log.withdraw(channel.id)
        if channel.isFinished { forget(channel) } else { schedule(channel) }
    }

    private var isAckDue: Bool {
        received - acknowledged >= Self.ackAfterFrames || unacknowledgedBytes >= Self.ackAfterDataBytes
    }

    private func isOurs(_ id: ChannelID) -> Bool { id % 2 == nextChannelID % 2 }

    private func accept(_ id: ChannelID, kind: UInt16, header: [UInt8]) throws(ProtocolViolation) -> Channel?
    {
        guard !isOurs(id), channels[id] == nil else {
            throw ProtocolViolation("it may not open channel \(id)")
        }
        guard header.count <= Self.maxHeaderBytes else {
            throw ProtocolViolation("channel \(id) has too long a header")
        }
        guard let known = Channel.Kind(rawValue: kind), peerChannelCount < Self.maxPeerChannels else {
            guard refusals.count < Self.maxRefusals else {
                throw ProtocolViolation("it opens too many channels")
            }
            refusals.append(.abort(id, Channel.Kind(rawValue: kind) == nil ? .unsupported : .busy))
            onOutput?()
            return nil
        }
        let channel = Channel(id: id, kind: known, header: header, isOurs: false)
        adopt(channel)
        return channel
    }

    private func adopt(_ channel: Channel) {
        channel.multiplexer = self
        channels[channel.id] = channel
        if !isOurs(channel.id) { peerChannelCount += 1 }
    }

    private func forget(_ channel: Channel) {
        if channels.removeValue(forKey: channel.id) != nil, !isOurs(channel.id) { peerChannelCount -= 1 }
        channel.multiplexer = nil
        // Otherwise a link that is never drained would let dead channels pile up in the queues.
        if channel.isScheduled, urgent.count + bulk.count > 2 * channels.count + 64 {
            let waiting = Array(urgent) + bulk
            (urgent, bulk) = (Queue(), Queue())
            for other in waiting {
                other.isScheduled = false
                if other.hasFrame { enqueue(other) }
            }
        }
    }

    /// A frame for a channel that is gone crossed our abort on the wire, and is ignored.
    private func update<Failure>(_ id: ChannelID, _ body: (Channel) throws(Failure) -> Void) throws(Failure) {
        guard let channel = channels[id], channel.failure == nil else { return }
        try body(channel)
        noteChange(of: channel)
    }

    private func noteChange(of channel: Channel) {
        if channel.isFinished { forget(channel) }
        guard !channel.isChanged else { return }
        channel.isChanged = true
        changed.append(channel)
    }

    private func enqueue(_ channel: Channel) {
        guard !channel.isScheduled else { return }
        channel.isScheduled = true
        if channel.isBulk { bulk.append(channel) } else { urgent.append(channel) }
    }

    private func nextChannel() -> Channel? {
        bytesAheadOfBulk < Self.maxBytesAheadOfBulk
            ? urgent.popFirst() ?? bulk.popFirst() : bulk.popFirst() ?? urgent.popFirst()
    }

    /// Channels take turns, one frame each.
    private func newFrame(limit: Int) -> NumberedFrame? {
        guard !log.isFull else { return nil }
        var frame = refusals.popFirst()
        while frame == nil, let channel = nextChannel() {
            channel.isScheduled = false
            let most = channel.kind == .relay ? Self.maxRelayedDataBytes : Self.maxDataBytes
            frame = channel.nextFrame(maxDataBytes: min(limit, most))
            if channel.hasFrame { enqueue(channel) }
            if let frame {
                bytesAheadOfBulk = channel.isBulk || bulk.isEmpty ? 0 : bytesAheadOfBulk + frame.dataBytes
                noteChange(of: channel)
            }
        }
        if let frame { log.append(frame) }
        return frame
    }
}
