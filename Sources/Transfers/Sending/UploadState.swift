import Model
import Session

/// The steps of sending one file to one peer, starting again in each new session from wherever the peer has
/// got to. The bytes themselves stay with `Upload`.
struct UploadState {
    enum Phase: Equatable {
        /// It has no channel, and opens one as soon as the peer is connected.
        case awaitingLink
        /// It has no channel, and waits before it tries again.
        case backingOff
        /// The peer has yet to say where to start. It may be asking its user, or waiting for a turn.
        case awaitingStart
        /// What comes before `start` is read only for the checksum.
        case sending(start: Int64, position: Int64, isReading: Bool)
        /// The channel has been given everything, which is `position` bytes of the file.
        case awaitingReceipt(position: Int64)
        case finished
    }

    /// How things stand when an event is handled.
    struct Conditions {
        var now: Instant
        var isConnected: Bool
        var hasRoom = false
        /// The checksum has left. Until it has, an abort is sure to keep the file from arriving.
        var hasSentAll = false
        var canRewind = true
    }

    enum Event {
        case started, linkActivated, linkLost, backOffEnded, deadlinePassed
        case replied(FileReply)
        case channelFailed(PeerError.Name)
        case channelReady
        /// None at the end of the source.
        case read(bytes: Int)
        case stopped(TransferFailure)
    }

    enum Action {
        case openChannel, closeChannel, rewind, read
        /// Add what was read to the checksum, and send it but for so many bytes at its start.
        case send(skipping: Int)
        case sendChecksum
        case backOff(Duration)
        case setDeadline(Instant?)
        case enter(TransferState)
        case progress(Int64)
        case noteOffer(UInt32)
        case noteName(FileName)
        case noteMayHaveArrived(Bool)
        case timeOut(isStalled: Bool)
        case finish(TransferFailure?)
    }

    private static let shortestPause = Duration.milliseconds(500)
    private static let longestPause = Duration.seconds(8)
    /// Only these say that the peer has not kept the file, and never will.
    private static let refusals: [PeerError.Name] = [
        .declined, .timeout, .cancelled, .notTrusted, .busy, .noSpace, .peerFull, .invalidArchive,
        .checksumMismatch, .tooLarge,
    ]

    private(set) var phase = Phase.awaitingLink
    var stall = StallClock()

    private let size: Int64?
    private let timeout: Duration?
    private var wasConnected: Bool?
    /// The furthest place in the file that any attempt has sent.
    private var furthest: Int64 = 0
    /// How many attempts in a row the peer has ended without getting further.
    private var fruitlessAttempts = 0
    /// Where the peer last asked us to start.
    private var lastStart: Int64?
    /// When an attempt first failed since the file last got further, or the peer's user was last asked.
    private var firstFailure: Instant?
    private var mismatches = 0

    /// `timeout` is how long the peer may be out of reach, or be reached to no avail.
    init(size: Int64?, timeout: Duration?) {
        self.size = size
        self.timeout = timeout
    }

    private var hasChannel: Bool { ![.awaitingLink, .backingOff, .finished].contains(phase) }

    mutating func handle(_ event: Event, _ conditions: Conditions) -> [Action] {
        switch (phase, event) {
        case (.finished, _): return []
        case (_, .linkActivated) where wasConnected == true && hasChannel:
            return setBack(conditions) + followLink(conditions)
        case (.backingOff, .backOffEnded):
            phase = .awaitingLink
            return followLink(conditions)
        case (_, .started), (_, .linkActivated), (_, .linkLost): return followLink(conditions)
        case (_, .deadlinePassed): return timeOut(conditions)
        case (_, .stopped(let failure)): return end(conditions) + [.finish(failure)]

        case (.awaitingStart, .replied(.offered(let number))):
            firstFailure = nil
            return [.noteOffer(number), .enter(.offered)]
        case (.awaitingStart, .replied(.start(let offset))):
            phase = .sending(start: offset, position: 0, isReading: false)
            if offset != lastStart { firstFailure = nil }
            lastStart = offset
            // The peer would have said `done` if an earlier attempt had arrived.
            return [.noteMayHaveArrived(false), .enter(.running)]
        case (_, .replied(.savedAs(let name))): return [.noteName(name)]
        case (_, .replied(.done)):
            var position: Int64 = 0
            if case .awaitingReceipt(let end) = phase { position = end }
            phase = .finished
            return [.progress(size ?? position), .finish(nil)]
        case (_, .replied(.refused(let reason, let cause))):
            return attemptFailed(reason, cause: cause, conditions)
        case (_, .channelFailed(let reason)): return attemptFailed(reason, cause: "", conditions)

        case (.sending(let start, let position, false), .channelReady)
        where position < start || conditions.hasRoom:
            phase = .sending(start: start, position: position, isReading: true)
            return [.read]
        case (.sending(_, let position, true), .read(0)):
            phase = .awaitingReceipt(position: position)
            return [.progress(position), .sendChecksum]
        case (.sending(let start, let position, true), .read(let count)):
            let end = position + Int64(count)
            phase = .sending(start: start, position: end, isReading: false)
            if end > furthest {
                furthest = end
                fruitlessAttempts = 0
                firstFailure = nil
                stall.progressed()
            }
            return [.send(skipping: Int(clamping: max(0, start - position))), .progress(end)]
        default: return []
        }
    }

    private mutating func followLink(_ conditions: Conditions) -> [Action] {
        guard phase != .finished else { return [] }
        defer { wasConnected = conditions.isConnected }
        guard conditions.isConnected else { return wasConnected == false ? [] : setBack(conditions) }
        guard phase != .backingOff else { return [] }
        // From here it may wait for a user, a turn or a slow disk. The next setback looks at the time again.
        stall.working(at: conditions.now)
        guard phase == .awaitingLink else { return [.setDeadline(nil)] }
        phase = .awaitingStart
        return [.openChannel, .setDeadline(nil)]
    }

    private mutating func setBack(_ conditions: Conditions) -> [Action] {
        stall.setBack(at: conditions.now)
        guard let timeout, let since = stall.since else { return [] }
        return conditions.now >= since + timeout && stall.isStalled
            ? timeOut(conditions) : [.setDeadline(since + timeout)]
    }

    private mutating func attemptFailed(_ reason: PeerError.Name, cause: String, _ conditions: Conditions)
        -> [Action]
    {
        var actions: [Action] = [.closeChannel]
        if conditions.hasSentAll, !Self.refusals.contains(reason) {
            actions.append(.noteMayHaveArrived(true))
        }
        if reason == .checksumMismatch { mismatches += 1 }
        let isWorthRetrying =
            [.peerUnreachable, .busy, .checksumMismatch].contains(reason) && mismatches <= 1
        guard isWorthRetrying, conditions.canRewind else {
            phase = .finished
            return actions + [.finish(isWorthRetrying ? .interrupted : .theirs(reason, cause: cause))]
        }
        if reason == .peerUnreachable, isGoingInCircles(now: conditions.now) {
            phase = .finished
            return actions + [.timeOut(isStalled: true)]
        }
        actions += [.rewind, .enter(.connecting)]
        phase = .backingOff
        guard reason == .peerUnreachable else { return actions + [.backOff(Self.shortestPause)] }
        let afterClosing = Conditions(now: conditions.now, isConnected: conditions.isConnected)
        actions += setBack(afterClosing)
        guard phase != .finished else { return actions }
        fruitlessAttempts += 1
        guard fruitlessAttempts > 1 else {
            phase = .awaitingLink
            return actions + followLink(afterClosing)
        }
        return actions + [
            .backOff(min(Self.shortestPause * (1 << min(fruitlessAttempts - 2, 8)), Self.longestPause))
        ]
    }

    /// Call when an attempt has failed. Its first small frames count as progress for `stall`, so
    /// that alone would never end an upload whose sessions each carry those and nothing more.
    private mutating func isGoingInCircles(now: Instant) -> Bool {
        guard let firstFailure else {
            firstFailure = now
            return false
        }
        return timeout.map { now - firstFailure >= $0 } ?? false
    }

    private mutating func timeOut(_ conditions: Conditions) -> [Action] {
        end(conditions) + [.timeOut(isStalled: stall.isStalled)]
    }

    private mutating func end(_ conditions: Conditions) -> [Action] {
        phase = .finished
        return conditions.hasSentAll ? [.noteMayHaveArrived(true)] : []
    }
}
