import Model

/// A two-way byte stream inside a session, used like a non-blocking socket.
///
/// Each direction has its own credit, so a reader that stops reading stalls this channel alone.
package final class Channel {
    package enum Kind: UInt16, Sendable {
        case storedMessages = 1
        case liveMessages
        case unreliableMessages
        case request
        case stream
        case file
        case routes
        case relay
        case ping
        case lastingValues
        case heldValues
        case filters
        case fleetRecords
        case blocks

        /// A peer keeps one channel of such a kind for a whole session. What a guest writes
        /// there may stay unread.
        var isFeed: Bool { [.routes, .lastingValues, .heldValues, .filters, .fleetRecords].contains(self) }
    }

    /// What each side may send before it has been granted anything. Part of the protocol.
    package static let initialCredit = 64 << 10
    /// A writer that heeds `room` never has more than this waiting for the link.
    private static let maxUnframedBytes = 256 << 10
    /// The same, while memory is short.
    private static let leastUnframedBytes = 16 << 10

    package let kind: Kind
    /// What the opener said about the channel; its meaning depends on `kind`.
    package private(set) var header: [UInt8]
    /// Called after there is more to read, more room, an end or a failure.
    package var onChange: (() -> Void)?
    /// A bulk channel's frames wait while any other channel has some, but for a small share.
    package var isBulk = false
    /// Why the channel broke, if it did. Both directions are then dead.
    package private(set) var failure: PeerError.Name?
    /// The peer has ended its direction cleanly; `incoming` may still hold bytes.
    package private(set) var hasPeerEnded = false
    /// How many of the bytes written have gone into frames, and so may have reached the peer.
    package private(set) var framedBytes: Int64 = 0

    let id: ChannelID
    weak var multiplexer: Multiplexer?
    var isScheduled = false
    var isChanged = false
    /// Messages have been read from it that are not yet settled.
    var awaitsReceipt = false
    /// The number in the session of its last frame that was too large to copy.
    var lastLargeFrame: UInt64 = 0
    /// How many frames we have made of it, and how many of the peer's we have taken.
    private(set) var framesMade: UInt32 = 0
    var framesTaken: UInt32 = 0
    /// Those of `framesTaken` that came as copies, and that the link has yet to bring.
    var framesAhead = 0
    let claim: MemoryClaim
    private(set) var needsOpen: Bool
    private var received = ByteQueue()
    private var unframed = OutputQueue()
    /// What `reserve` has been asked for, and what it has been granted.
    private var wanted = 0
    private var reserved = 0
    private var creditToSend = Channel.initialCredit
    private var creditGranted = Channel.initialCredit
    private var ending = Ending.open

    private enum Ending { case open, endDue, ended, abortDue, aborted }

    init(id: ChannelID, kind: Kind, header: [UInt8], isOurs: Bool, memory: MemoryAccount) {
        self.id = id
        self.kind = kind
        self.header = header
        needsOpen = isOurs
        claim = MemoryClaim(on: memory)
    }

    /// Whether it is still open, and the same side opened `other` before it. Copies can bring
    /// them in either order.
    package func follows(_ other: Channel) -> Bool {
        multiplexer === other.multiplexer && other.id.precedes(id)
    }

    /// Has `onChange` called at the next chance, for an owner that has come after the channel's bytes.
    package func replayChange() { if failure == nil { multiplexer?.noteChange(of: self) } }

    // MARK: Reading

    /// The most that the peer may have in flight or waiting in `incoming`. While memory is short, it gets no
    /// more than `initialCredit`.
    package var window = Channel.initialCredit {
        didSet { scheduleIfNeeded() }
    }

    package var incoming: ArraySlice<UInt8> { received.bytes }

    /// Lets `incoming` grow to `count` bytes, whatever the window, until the next `consume`. That happens
    /// once the memory budget has room, so call it again at each change.
    package func reserve(_ count: Int) {
        wanted = count
        guard count > max(reserved, Self.initialCredit), failure == nil,
            claim.grow(
                to: count + unframed.ownBytes, retry: { [weak self] in self?.reserve(self?.wanted ?? 0) })
        else { return }
        reserved = count
        scheduleIfNeeded()
    }

    package func consume(_ count: Int) {
        received.consume(count)
        wanted = 0
        reserved = 0
        scheduleIfNeeded()
    }

    // MARK: Writing

    /// How much can be written now without piling up.
    package var room: Int {
        guard ending == .open else { return 0 }
        let isRoomy = claim.account.admits(Self.maxUnframedBytes, .optional)
        return max(
            0, min(creditToSend, isRoomy ? Self.maxUnframedBytes : Self.leastUnframedBytes) - unframed.count)
    }

    /// How many bytes have been written in all. It is too low once the channel has broken.
    package var writtenBytes: Int64 { framedBytes + Int64(unframed.count) }

    /// Takes all of `bytes`, even past `room`. Does nothing once the channel has ended or broken.
    package func write(_ bytes: ArraySlice<UInt8>) { write { $0 += bytes } }

    func write(by append: (inout [UInt8]) -> Void) {
        guard ending == .open else { return }
        unframed.append(by: append)
        scheduleIfNeeded()
    }

    /// Like the other `write`, but it makes no copy.
    package func write(_ shared: SharedBytes) {
        guard ending == .open else { return }
        unframed.append(shared.bytes.indices, of: shared)
        scheduleIfNeeded()
    }

    /// Takes back what was written after `offset`, as far as it has not gone into frames. None
    /// of it may be shared.
    func retract(to offset: Int64) {
        unframed.removeLast(Int(max(0, writtenBytes - max(offset, framedBytes))))
        updateClaim()
    }

    /// Ends our direction cleanly, after what has been written.
    package func end() {
        guard ending == .open else { return }
        ending = .endDue
        scheduleIfNeeded()
    }

    /// Breaks both directions. No later link replays what was written.
    package func abort(_ reason: PeerError.Name) {
        onChange = nil
        guard failure == nil, !isFinished else { return }
        fail(reason)
        // It is kept until its abort is sent, which a peer that never reads can put off for ever.
        received = ByteQueue()
        header = []
        updateClaim()
        if !needsOpen { ending = .abortDue }
        multiplexer?.withdraw(self)
    }

    // MARK: The multiplexer's side

    /// No more frames of it will go either way.
    package var isFinished: Bool { ending == .aborted || (ending == .ended && hasPeerEnded) }

    var unframedBytes: Int { unframed.count }

    var hasFrame: Bool {
        guard failure == nil else { return ending == .abortDue }
        return needsOpen || creditDue > 0 || (unframed.isEmpty ? ending == .endDue : creditToSend > 0)
    }

    func nextFrame(maxDataBytes: Int) -> NumberedFrame? {
        guard hasFrame else { return nil }
        framesMade &+= 1
        defer { updateClaim() }
        if let failure {
            ending = .aborted
            return .abort(id, failure)
        }
        if needsOpen {
            needsOpen = false
            return .open(id, kind: kind.rawValue, header: header)
        }
        if case let grant = creditDue, grant > 0 {
            creditGranted += grant
            return .credit(id, bytes: UInt32(grant))
        }
        if unframed.isEmpty {
            ending = .ended
            return .end(id)
        }
        let bytes = unframed.take(upTo: min(creditToSend, maxDataBytes))
        creditToSend -= bytes.count
        framedBytes += Int64(bytes.count)
        return .data(id, bytes[...])
    }

    func receive(_ bytes: ArraySlice<UInt8>) throws(ProtocolViolation) {
        guard bytes.count <= creditGranted, !hasPeerEnded else {
            throw ProtocolViolation("channel \(id) got data past its credit or its end")
        }
        creditGranted -= bytes.count
        received.append(bytes)
        scheduleIfNeeded()
    }

    func receiveCredit(_ bytes: UInt32) {
        creditToSend = Int(min(Int64(creditToSend) + Int64(bytes), Int64(Int32.max)))
        scheduleIfNeeded()
    }

    func receiveEnd() { hasPeerEnded = true }

    func fail(_ reason: PeerError.Name) {
        failure = failure ?? reason
        ending = .aborted
        unframed = OutputQueue()
        reserved = 0
        creditGranted = 0
        updateClaim()
    }

    /// Credit goes back in large pieces, unless the peer has run out.
    private var creditDue: Int {
        let held = received.count + creditGranted
        guard !hasPeerEnded, held < max(window, reserved) else { return 0 }
        let isAdmitted = window <= Self.initialCredit || claim.account.admits(window - held, .optional)
        let most = max(reserved, isAdmitted ? window : Self.initialCredit)
        let free = most - held
        return free > 0 && (free >= most / 4 || creditGranted == 0) ? free : 0
    }

    /// Credit counts once it is given, since nothing can then keep the bytes from coming. The credit that
    /// every channel starts with counts only as it is used.
    private func updateClaim() {
        claim.bytes =
            max(reserved, received.count + max(0, creditGranted - Self.initialCredit)) + unframed.ownBytes
    }

    private func scheduleIfNeeded() {
        updateClaim()
        if !isScheduled, hasFrame { multiplexer?.schedule(self) }
    }
}
