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
    }

    /// What each side may send before it has been granted anything. Part of the protocol.
    package static let initialCredit = 64 << 10
    /// A writer that heeds `room` never has more than this waiting for the link.
    private static let maxUnframedBytes = 256 << 10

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
    private(set) var needsOpen: Bool
    private var received = ByteQueue()
    private var unframed = ByteQueue()
    private var creditToSend = Channel.initialCredit
    private var creditGranted = Channel.initialCredit
    private var ending = Ending.open

    private enum Ending { case open, endDue, ended, abortDue, aborted }

    init(id: ChannelID, kind: Kind, header: [UInt8], isOurs: Bool) {
        (self.id, self.kind, self.header, needsOpen) = (id, kind, header, isOurs)
    }

    // MARK: Reading

    /// The most that the peer may have in flight or waiting in `incoming`.
    package var window = Channel.initialCredit {
        didSet { scheduleIfNeeded() }
    }

    package var incoming: ArraySlice<UInt8> { received.bytes }

    package func consume(_ count: Int) {
        received.consume(count)
        scheduleIfNeeded()
    }

    // MARK: Writing

    /// How much can be written now without piling up.
    package var room: Int {
        ending == .open ? max(0, min(creditToSend, Self.maxUnframedBytes) - unframed.count) : 0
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
        (received, header) = (ByteQueue(), [])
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
        let count = min(unframed.count, creditToSend, maxDataBytes)
        creditToSend -= count
        framedBytes += Int64(count)
        return .data(id, unframed.take(count)[...])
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
        unframed = ByteQueue()
    }

    /// Credit goes back in large pieces, unless the peer has run out.
    private var creditDue: Int {
        let free = window - received.count - creditGranted
        return !hasPeerEnded && free > 0 && (free >= window / 4 || creditGranted == 0) ? free : 0
    }

    private func scheduleIfNeeded() {
        if !isScheduled, hasFrame { multiplexer?.schedule(self) }
    }
}
