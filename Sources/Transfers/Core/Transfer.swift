import Mesh
import Model
import Session

/// One file going to or coming from one peer, as users see it.
package final class Transfer {
    package enum Event {
        case offered, started, progressed, ended
        /// A queued file has failed to go, and will be tried again.
        case heldUp(TransferFailure)
    }

    private static let progressInterval = Duration.milliseconds(250)

    package let id: String
    package let peer: Peer
    package let offer: FileOffer
    package let isSending: Bool
    package private(set) var state: TransferState
    package private(set) var failure: TransferFailure?
    package private(set) var doneBytes: Int64 = 0
    /// On the sender's side, the ID by which the other user accepts it.
    package internal(set) var offerID: String?
    package internal(set) var path: [UInt8]?
    /// The name that it got, if the recipient's disk refused its own.
    package internal(set) var savedAs: FileName?
    /// All of it has gone where we cannot call it back, and the outcome is not known.
    package internal(set) var mayHaveArrived = false

    /// Its place among the transfers.
    let number: Int
    /// Ends the work behind it, which then calls `end`.
    var onStop: ((PeerError.Name) -> Void)?
    /// Set only while it waits for our user.
    var onAccept: (() -> Void)?
    var isPastStoppingNow = { false }
    /// Gets this transfer's events, after the list's observer.
    var onEvent: ((Event, Transfer) -> Void)?

    private weak var list: TransferList?
    private var lastReport = Instant.zero

    init(
        id: String, peer: Peer, offer: FileOffer, isSending: Bool, state: TransferState, number: Int,
        in list: TransferList
    ) {
        self.id = id
        self.peer = peer
        self.offer = offer
        self.isSending = isSending
        self.state = state
        self.number = number
        self.list = list
    }

    /// It is about to arrive, whatever `stop` would do.
    package var isPastStopping: Bool { isPastStoppingNow() }

    package func stop(_ reason: PeerError.Name) { onStop?(reason) }

    package func accept() { onAccept.take()?() }

    func enter(_ state: TransferState) {
        guard state != self.state else { return }
        self.state = state
        if state == .offered { announce(.offered) }
        if state == .running { announce(.started) }
    }

    func progress(to bytes: Int64) {
        doneBytes = bytes
        guard state == .running, let now = list?.loop.now, now - lastReport >= Self.progressInterval else {
            return
        }
        lastReport = now
        announce(.progressed)
    }

    /// Only the first call counts.
    func end(failure: TransferFailure?) {
        guard list?.remove(self) == true else { return }
        onStop = nil
        onAccept = nil
        self.failure = failure
        state = failure == nil ? .finished : .failed
        announce(.ended)
    }

    func announce(_ event: Event) {
        list?.onEvent?(event, self)
        onEvent?(event, self)
    }
}
