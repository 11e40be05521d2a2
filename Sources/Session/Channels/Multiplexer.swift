import Model

/// One session's channels and numbered frames. It knows nothing of links, which is why it outlives them.
package final class Multiplexer {
    /// Channels that the peer has open at once. One more is aborted with `busy`.
    private static let maxPeerChannels = 1024
    /// Refusals that wait to be sent. Only a peer that opens without ever reading can pass it.
    private static let maxRefusals = 4096
    private static let maxHeaderBytes = 4096
    private static let maxDataBytes = 64 << 10
    /// A relay passes on only whole frames. Over a slow hop, a larger one would leave the far end with no
    /// sign of life for longer than it waits.
    private static let maxRelayedDataBytes = 16 << 10
    /// A channel with no more than this waiting is cut into frames that can be copied.
    private static let maxPromptBytes = 8 << 10
    private static let maxHeldFrames: UInt64 = 64
    /// An acknowledgement rides with other output, and goes alone only past these.
    private static let ackAfterFrames: UInt64 = 64
    private static let ackAfterDataBytes = 64 << 10

    package let id: Nonce
    /// Those that the peer has named. They are the same on all of a session's links.
    package let features: Set<Feature>
    /// Called when there is something new for the link to send.
    var onOutput: (() -> Void)?
    package private(set) var received: UInt64 = 0
    package private(set) var hasEnded = false
    var log: ReplayLog
    var peerClock = PeerClock()
    /// Datagrams carry the small frames, so the link waits with them until it has something else to send.
    var holdsSmallFrames = false

    private let memory: MemoryAccount
    private let began: Instant
    private let takesCopies: Bool
    private var channels: [ChannelID: Channel] = [:]
    private var peerChannelCount = 0
    private var nextChannelID: ChannelID
    private var scheduler = FrameScheduler()
    private var refusals = Queue<NumberedFrame>()
    private var changed: [Channel] = []
    private var intake = CopyIntake()
    private var acknowledged: UInt64 = 0
    private var unacknowledgedBytes = 0
    private var lastLargeFrame: UInt64 = 0
    /// The link does not hold back the frames up to this number.
    private var released: UInt64 = 0

    init(id: Nonce, isLeader: Bool, features: Set<Feature>, memory: MemoryAccount, now: Instant) {
        self.id = id
        self.features = features
        self.memory = memory
        began = now
        takesCopies = features.contains(.copies)
        log = ReplayLog(memory: memory)
        nextChannelID = isLeader ? 1 : 2
    }

    /// What our session clock reads at `instant`. It is never 0.
    package func time(at instant: Instant) -> SessionTime {
        SessionTime(max(0, (instant - began).inMicroseconds)) + 1
    }

    /// Whether the peer's session clock has surely reached `deadline`.
    package func hasPassed(_ deadline: SessionTime, now: Instant) -> Bool {
        peerClock.hasPassed(deadline, now: now)
    }

    /// No request, stream, file or relayed link is under way, and no message waits to be read or confirmed.
    package var isAtRest: Bool {
        channels.values.allSatisfy {
            ![.request, .stream, .file, .relay].contains($0.kind)
                && ($0.incoming.isEmpty || $0.kind.isFeed) && !$0.awaitsReceipt
        }
    }

    /// How many of our frames the peer has acknowledged, and whether others still wait for that.
    package var delivery: (acknowledged: UInt64, isWaiting: Bool) { (log.acknowledged, log.frameCount > 0) }

    /// How full its queues are.
    package var backlog: Backlog {
        var backlog = Backlog(
            replayFrames: log.frameCount, replayBytes: log.dataBytes, channels: channels.count,
            scheduled: scheduler.count)
        for channel in channels.values { backlog.include(channel) }
        return backlog
    }

    package func open(_ kind: Channel.Kind, header: [UInt8] = []) -> Channel {
        while channels[nextChannelID] != nil { nextChannelID &+= 2 }
        let channel = Channel(id: nextChannelID, kind: kind, header: header, isOurs: true, memory: memory)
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
        case .nothing: return nil
        case .open(let id, _, _): if intake.openOnLink(id) { return try take(frame) }
        case .abort: return try take(frame)
        case .data(let id, _), .credit(let id, _), .end(let id), .copied(let id):
            if channels[id]?.framesAhead == 0 { return try take(frame) }
        }
        if let id = frame.channel { channels[id]?.framesAhead -= 1 }
        return nil
    }

    func acknowledge(_ count: UInt64) throws(ProtocolViolation) {
        if log.isFull { onOutput?() }
        try log.acknowledge(count)
    }

    /// A new link, which was attached at `start`, carries on after the `count` frames that the peer has.
    func resume(peerReceived count: UInt64, since start: Instant) throws(ProtocolViolation) {
        try log.rewind(to: count)
        holdsSmallFrames = false
        peerClock.linkChanged(at: start)
    }

    /// Appends frames until `output` holds about `limit` bytes.
    func write(to output: inout [UInt8], limit: Int) {
        if holdsSmallFrames, output.isEmpty {
            makeSmallFrames()
            let isAllSmall = scheduler.count == 0 && lastLargeFrame <= log.written
            if isAllSmall, released <= log.written, log.made - log.written < Self.maxHeldFrames, !isAckDue {
                return
            }
        }
        while output.count < limit {
            if log.written == log.made { makeFrame(limit: limit - output.count) }
            guard let frame = log.nextToWrite() else { break }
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
        scheduler.add(channel)
        onOutput?()
    }

    func withdraw(_ channel: Channel) {
        log.withdraw(channel.id)
        if channel.isFinished { forget(channel) } else { schedule(channel) }
    }

    // MARK: Copies

    /// A frame that cannot be copied may still be on its way, and those behind it would
    /// wait for it on the link.
    var hasBulkInDoubt: Bool { lastLargeFrame > log.arrived }

    var hasHeldFrames: Bool { holdsSmallFrames && log.made > max(log.written, released) }

    /// Has the link send the frames that it has been holding back. Returns false if there are none.
    @discardableResult
    package func releaseHeldFrames() -> Bool {
        guard hasHeldFrames else { return false }
        released = log.made
        onOutput?()
        return true
    }

    /// Makes the frames that can be copied, whether or not the link has room for them.
    func makeSmallFrames() {
        while log.hasRoomForSmallFrame, let refusal = refusals.popFirst() { log.append(refusal, index: 0) }
        guard log.hasRoomForSmallFrame, scheduler.count > 0 else { return }
        let unwrittenBytes = log.unwrittenBytes
        for channel in scheduler.takeAll() {
            // Only so much of one channel may stand in the log, which the link takes in order.
            let isEager = isPrompt(channel) && unwrittenBytes[channel.id] ?? 0 < Self.maxPromptBytes
            while log.hasRoomForSmallFrame, channel.needsOpen || isEager,
                makeFrame(of: channel, limit: NumberedFrame.smallBytes)
            {}
            if channel.hasFrame { scheduler.add(channel) }
        }
    }

    /// Takes the frame if it is the next of its channel, and returns the channel if it opened one. Whatever
    /// is wrong with a copy is left for the link to report.
    func receive(_ copy: CopyPacket.Copy) -> Channel? {
        guard let id = copy.frame.channel else { return nil }
        var opened: Channel?
        switch (copy.frame, channels[id]) {
        case (.open(_, let kind, let header), nil) where !isOurs(id) && !intake.wasOpened(id):
            // A route channel replaces the last, so those must come in the link's order.
            guard let known = Channel.Kind(rawValue: kind), known != .routes,
                header.count <= Self.maxHeaderBytes,
                peerChannelCount < Self.maxPeerChannels, intake.openEarly(id)
            else { return nil }
            opened = try? take(copy.frame)
            opened?.framesAhead = 1
        case (.abort, _?): _ = try? take(copy.frame)
        case (.data, let channel?), (.credit, let channel?), (.end, let channel?):
            guard copy.index == channel.framesTaken else { break }
            _ = try? take(copy.frame)
            if copy.index != channel.framesTaken { channel.framesAhead += 1 }
        default: break
        }
        if let channel = channels[id], channel.failure == nil {
            intake.confirm(channel.framesTaken, of: id)
        } else if isOurs(id) || intake.wasOpened(id) {
            intake.confirm(copy.index &+ 1, of: id)
        }
        return opened
    }

    func takeConfirmations() -> [CopyPacket.Confirmation] { intake.takeConfirmations() }

    // MARK: Receiving

    private func take(_ frame: NumberedFrame) throws(ProtocolViolation) -> Channel? {
        switch frame {
        case .nothing: break
        case .open(let id, let kind, let header): return try accept(id, kind: kind, header: header)
        case .data(let id, let bytes):
            try update(id) { channel throws(ProtocolViolation) in try channel.receive(bytes) }
        case .credit(let id, let bytes): update(id) { $0.receiveCredit(bytes) }
        case .end(let id): update(id) { $0.receiveEnd() }
        case .abort(let id, let reason): update(id) { $0.fail(reason) }
        case .copied(let id):
            try update(id) { _ throws(ProtocolViolation) in
                throw ProtocolViolation("channel \(id) lacks a frame that was said to be copied")
            }
        }
        return nil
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
        let channel = Channel(id: id, kind: known, header: header, isOurs: false, memory: memory)
        channel.framesTaken = 1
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
        if channel.isScheduled, scheduler.count > 2 * channels.count + 64 {
            for other in scheduler.takeAll() where other.hasFrame { scheduler.add(other) }
        }
    }

    /// A frame for a channel that is gone crossed our abort on the wire, and is ignored.
    private func update<Failure>(_ id: ChannelID, _ body: (Channel) throws(Failure) -> Void) throws(Failure) {
        guard let channel = channels[id], channel.failure == nil else { return }
        try body(channel)
        channel.framesTaken &+= 1
        noteChange(of: channel)
    }

    func noteChange(of channel: Channel) {
        if channel.isFinished { forget(channel) }
        guard !channel.isChanged else { return }
        channel.isChanged = true
        changed.append(channel)
    }

    // MARK: Sending

    /// What it has waiting is little, and could overtake the link.
    private func isPrompt(_ channel: Channel) -> Bool {
        channel.unframedBytes <= Self.maxPromptBytes && channel.lastLargeFrame <= log.arrived
    }

    private func makeFrame(limit: Int) {
        guard !log.isFull else { return }
        if let refusal = refusals.popFirst() { return log.append(refusal, index: 0) }
        while let channel = scheduler.next() {
            var most = channel.kind == .relay ? Self.maxRelayedDataBytes : Self.maxDataBytes
            if takesCopies, isPrompt(channel) { most = NumberedFrame.smallBytes }
            let isMade = makeFrame(of: channel, limit: min(limit, most))
            if channel.hasFrame { scheduler.add(channel) }
            if isMade { return }
        }
    }

    private func makeFrame(of channel: Channel, limit: Int) -> Bool {
        let index = channel.framesMade
        guard let frame = channel.nextFrame(maxDataBytes: limit) else { return false }
        log.append(frame, index: index)
        if !frame.isSmall {
            lastLargeFrame = log.made
            channel.lastLargeFrame = log.made
        }
        scheduler.noteFrame(of: channel, dataBytes: frame.dataBytes)
        noteChange(of: channel)
        return true
    }
}
