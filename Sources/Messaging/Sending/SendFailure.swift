import Mesh
import Model
import Store

package enum SendFailure: Error {
    case unreached(ReachFailure)

    // Ours.
    /// The obstacle is nil if the peer was connected, and only its receipt did not come.
    case timedOut(PeerLabel, Obstacle?)
    case stopping(PeerLabel)
    case withdrawn(PeerLabel)
    case tooMuchPending(limit: Int)
    case peerHoldsTooMuch(PeerLabel, bytes: Int)
    case unaddressedHoldTooMuch(Recipients, bytes: Int)
    case outboxFull(limit: Int)
    case store(StoreError)

    // The peer's.
    case sessionEnded(PeerLabel)
    case refused(PeerError.Name, by: PeerLabel, bodyBytes: Int)
    /// Its rules do not let us send on the topic.
    case notAllowed(Topic, by: PeerLabel)
}

/// What became of a message for one recipient.
package struct RecipientOutcome {
    /// Nil if the recipient's name fitted no peer.
    package let peer: PeerID?
    package let name: String
    package let status: SendStatus
    package let failure: SendFailure?

    init(_ peer: Peer, _ status: SendStatus, failure: SendFailure? = nil) {
        self.peer = peer.id
        name = peer.name?.text ?? ""
        self.status = status
        self.failure = failure
    }

    init(_ miss: Miss, instead objection: SendFailure? = nil) {
        peer = miss.peer?.id
        name = miss.name
        status = .notSent
        failure = objection ?? .unreached(miss.failure)
    }

    /// Failures are never alike, since they cannot be compared.
    package func isSameSuccess(as other: RecipientOutcome) -> Bool {
        failure == nil && other.failure == nil && status == other.status && peer == other.peer
            && name.hasSameBytes(as: other.name)
    }
}
