import Linux
import Model
import Runtime
import Session

/// A TCP connection, which fails once the peer has been silent for `LinkTimeout`. It keeps its packets
/// within the address's `PathMTU`, and tells that what becomes of them.
final class TCPCarrier: Carrier {
    private enum Trial {
        case due
        /// A full-sized packet has gone under `limit`, and ends at this offset.
        case sent(end: Int64, limit: Int?)
    }

    private static let readBytes = 256 << 10
    /// With its headers, the largest write is one packet to the kernel, whose segmentation
    /// offload takes 64 KiB.
    private static let writeSizes = (4 << 10)...(62 << 10)
    /// A write is what the link sends in this share of a second. An urgent frame waits behind
    /// two of them at most.
    private static let writesPerSecond = 100
    private static let yieldTime = Duration.seconds(2)
    /// TCP's header with timestamps, and with all the options that it has room for.
    private static let usualHeaderBytes = 32
    private static let largestHeaderBytes = 60
    /// Between looks at data that awaits its acknowledgement.
    private static let checkInterval = Duration.milliseconds(250)
    /// A packet that has timed out this often in a row counts as stuck, and after one
    /// more a trial has failed.
    private static let timeoutsOfAStall = 2
    /// How often the kernel tries a packet that this machine drops.
    private static let localRetryInterval = Duration.milliseconds(500)

    var onReady: ((Bool) -> Void)?
    var onFailure: ((LinkFailure) -> Void)?
    private(set) var writeBytes = TCPCarrier.writeSizes.upperBound
    let local: Endpoint?

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private var socket: FileDescriptor?
    private var watch: (any Watch)?
    private let remote: IPAddress
    /// The index of the interface that has our address, or 0.
    private let interface: Int
    private var trial: Trial?
    private var expectedBeatInterval: Duration?
    private var sentBytes: Int64 = 0
    /// New bytes that this machine has dropped, counting each attempt.
    private var droppedBytes: Int64 = 0
    private var pacingCap = PacingCap()
    private var pacingLimit: Int?
    private var yieldsUntil = Instant.zero
    private var segmentLimits = SegmentLimits()
    /// The size of the packet that was stuck at the last look, if one was.
    private var stuckPacketBytes: Int?
    /// The offset of the packet that this machine has been dropping, and since when.
    private var held: (offset: Int64, since: Instant)?
    private lazy var timer = Timer(on: runtime.loop) { [weak self] in self?.checkProgress() }

    convenience init(dialling endpoint: Endpoint, from localPeer: LocalPeer) throws {
        try self.init(
            TCPSocket.connect(to: endpoint), remote: endpoint.address, awaiting: .writable,
            localPeer: localPeer)
    }

    convenience init(accepted socket: FileDescriptor, from remote: IPAddress, by localPeer: LocalPeer) throws
    {
        try self.init(socket, remote: remote, awaiting: .readable, localPeer: localPeer)
        try tune(socket)
    }

    private init(
        _ socket: FileDescriptor, remote: IPAddress, awaiting events: Readiness, localPeer: LocalPeer
    )
        throws(SystemError)
    {
        self.socket = socket
        self.localPeer = localPeer
        runtime = localPeer.runtime
        local = socket.localEndpoint
        self.remote = remote
        interface = local.flatMap(localPeer.interfaces.owner)?.index ?? 0
        localPeer.pathMTUs[remote].linkBegan(now: runtime.now)
        trial = localPeer.pathMTUs[remote].needsTrial ? .due : nil
        watch = try runtime.loop.watch(socket, for: events) { [weak self] events in
            self?.onReady?(events != .writable)
        }
    }

    var trialBytes: Int? {
        guard case .due = trial, let socket, let progress = try? TCPSocket.progress(of: socket) else {
            return nil
        }
        return fullSegmentBytes(progress)
    }

    var progress: LinkProgress? {
        guard let socket, let progress = try? TCPSocket.progress(of: socket) else { return nil }
        return LinkProgress(
            arrivedBytes: sentBytes - Int64(progress.queuedBytes), roundTrip: progress.roundTrip,
            sentPackets: progress.sentSegments, lostPackets: progress.lostSegments)
    }

    /// A beat's acknowledgement must come before the keepalive that it stands in for.
    var beatInterval: Duration? { .seconds(keepaliveSeconds(withBeats: true)) - .milliseconds(400) }

    func expectBeats(every interval: Duration) {
        guard interval != expectedBeatInterval else { return }
        expectedBeatInterval = interval
        retune()
    }

    func checkConnected() throws {
        guard let socket else { return }
        try TCPSocket.checkConnected(socket)
        try tune(socket)
    }

    func read() throws -> [UInt8]? {
        guard let socket else { return nil }
        if case .sent = trial { judgeTrial(try TCPSocket.progress(of: socket)) }
        return try socket.read(upTo: Self.readBytes)
    }

    func send(_ bytes: ArraySlice<UInt8>) throws -> Int {
        guard let socket else { return 0 }
        if timer.deadline == nil { timer.fire(after: Self.checkInterval) }
        let limit = segmentLimit
        segmentLimits.noteWrite(at: sentBytes, limit: limit)
        let packetLimit = try limit ?? packetLimitAfterDrops(on: socket)
        let count =
            try packetLimit.map { try TCPSocket.send(bytes, segmentBytes: $0, on: socket) }
            ?? socket.send(bytes)
        if let trialBytes, count >= trialBytes {
            trial = .sent(end: sentBytes + Int64(trialBytes), limit: localPeer.pathMTUs[remote].limit)
        }
        sentBytes += Int64(count)
        return count
    }

    func awaitRoom(_ isWanted: Bool) { watch?.interest = isWanted ? [.readable, .writable] : .readable }

    func yieldToDatagrams() { yieldsUntil = runtime.now + Self.yieldTime }

    func retune() {
        guard let socket else { return }
        do {
            try tune(socket)
        } catch {
            runtime.log(.warning, "the link to \(remote) keeps its old settings: \(error)")
        }
    }

    func close(lastBytes: ByteQueue?) {
        guard let socket = socket.take() else { return }
        // A watch lives on while its handler runs, and epoll takes a descriptor only once.
        watch?.isPaused = true
        watch = nil
        timer.fire(at: nil)
        if let stuckPacketBytes {
            localPeer.pathMTUs[remote].stalled(
                packetBytes: stuckPacketBytes, inTrial: trial != nil, now: runtime.now)
        }
        guard let lastBytes else { return TCPSocket.discardOnClose(socket) }
        if !lastBytes.isEmpty { localPeer.lingeringSockets.send(lastBytes, on: socket) }
    }

    private func tune(_ socket: FileDescriptor) throws(SystemError) {
        let hasBeats = expectedBeatInterval.map { $0 < .seconds(keepaliveSeconds(withBeats: true)) } ?? false
        try TCPSocket.tune(
            socket, silence: tolerableSilence, idleSeconds: keepaliveSeconds(withBeats: hasBeats))
        try TCPSocket.limitUnsent(to: writeBytes, on: socket)
        guard let name = runtime.settings.congestionControl else {
            localPeer.congestionFailure = nil
            return
        }
        do {
            try TCPSocket.useCongestionControl(name, on: socket)
            localPeer.congestionFailure = nil
        } catch {
            if localPeer.congestionFailure?.name != name {
                runtime.log(.info, "links keep the system's choice: \(error)")
            }
            localPeer.congestionFailure = (name, error)
        }
    }

    private func adaptWrites(to progress: TCPSocket.Progress, on socket: FileDescriptor) throws(SystemError) {
        let wanted = progress.pacingRate / Self.writesPerSecond
        let bytes = min(max(wanted, Self.writeSizes.lowerBound), Self.writeSizes.upperBound)
        guard bytes != writeBytes else { return }
        writeBytes = bytes
        try TCPSocket.limitUnsent(to: bytes, on: socket)
    }

    private func adaptPacing(to progress: TCPSocket.Progress, on socket: FileDescriptor) throws(SystemError) {
        let cap = pacingCap.update(
            deliveredBytes: Int64(progress.deliveredSegments) * Int64(fullSegmentBytes(progress)),
            isBacklogged: progress.unsentBytes > 0, burstBytes: progress.burstBytes, now: runtime.now)
        let limit = runtime.now < yieldsUntil ? cap : nil
        guard limit != pacingLimit else { return }
        pacingLimit = limit
        try TCPSocket.limitPacing(to: limit, on: socket)
    }

    /// The kernel looks once a second, so this much leaves it time to report within `LinkTimeout`.
    private var tolerableSilence: Duration {
        max(runtime.settings.linkTimeout - .seconds(1), .milliseconds(1900))
    }

    /// How long it is silent before its first keepalive. A lost beat is sent again far sooner than a lost
    /// keepalive, so with beats there need be time for fewer keepalives.
    private func keepaliveSeconds(withBeats: Bool) -> Int {
        (max(2, Int(tolerableSilence.components.seconds)) + 1) / (withBeats ? 2 : 3)
    }

    /// A trial's packets have the very size that it vouches for. Later ones leave room for any TCP options.
    private var segmentLimit: Int? {
        let header = trial == nil ? Self.largestHeaderBytes : Self.usualHeaderBytes
        return localPeer.pathMTUs[remote].limit.map { $0 - remote.family.headerBytes - header }
    }

    private func fullSegmentBytes(_ progress: TCPSocket.Progress) -> Int {
        min(progress.segmentBytes, segmentLimit ?? .max)
    }

    /// TCP_USER_TIMEOUT starts afresh with a write, so alone it could take twice `LinkTimeout`.
    private func checkProgress() {
        guard let socket else { return }
        let progress: TCPSocket.Progress
        do {
            progress = try TCPSocket.progress(of: socket)
            try adaptWrites(to: progress, on: socket)
            try adaptPacing(to: progress, on: socket)
        } catch {
            return fail(.system(error))
        }
        judgeTrial(progress)
        noteDroppedBytes(progress)
        let limit = segmentLimits.limit(at: sentBytes - Int64(progress.queuedBytes))
        let packetBytes =
            min(progress.queuedBytes, progress.segmentBytes, limit ?? .max) + remote.family.headerBytes
            + Self.usualHeaderBytes
        let timeouts = max(progress.timeouts, countLocalDrops(progress))
        let isStuck = timeouts >= Self.timeoutsOfAStall && PathMTU.sizes.contains { $0 < packetBytes }
        stuckPacketBytes = isStuck ? packetBytes : nil
        guard progress.queuedBytes > 0 else { return }
        guard progress.silence < tolerableSilence else { return fail(.silent) }
        if isStuck, trial != nil, timeouts > Self.timeoutsOfAStall {
            return fail(.largePacketLost(bytes: packetBytes))
        }
        timer.fire(after: min(Self.checkInterval, tolerableSilence - progress.silence))
    }

    /// It is a whole number of segments, so that none is sent part full.
    private func packetLimitAfterDrops(on socket: FileDescriptor) throws(SystemError) -> Int? {
        guard localPeer.localDrops.areRecent(interface: interface, now: runtime.now) else { return nil }
        return 2 * max(1, try TCPSocket.progress(of: socket).segmentBytes)
    }

    private func noteDroppedBytes(_ progress: TCPSocket.Progress) {
        let dropped = Int64(progress.offeredBytes) - (sentBytes - Int64(progress.unsentBytes))
        guard dropped > droppedBytes else { return }
        droppedBytes = dropped
        localPeer.localDrops.note(interface: interface, now: runtime.now)
    }

    /// A switch inside this machine, such as a container's bridge, tells TCP of each packet that it drops.
    /// TCP then takes the packet for unsent, and counts no timeouts.
    private func countLocalDrops(_ progress: TCPSocket.Progress) -> Int {
        let offset = sentBytes - Int64(progress.queuedBytes)
        if !progress.isHeldHere {
            held = nil
        } else if held?.offset != offset {
            held = (offset, runtime.now)
        }
        return held.map { Int((runtime.now - $0.since) / Self.localRetryInterval) } ?? 0
    }

    private func judgeTrial(_ progress: TCPSocket.Progress) {
        guard case .sent(let end, let limit) = trial, sentBytes - Int64(progress.queuedBytes) >= end else {
            return
        }
        trial = nil
        localPeer.pathMTUs[remote].passedTrial(under: limit)
        runtime.health.suggestCheckup()
    }

    private func fail(_ failure: LinkFailure) { onFailure?(failure) }
}
