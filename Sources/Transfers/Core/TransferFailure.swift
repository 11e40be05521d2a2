import Linux
import Mesh
import Model
import Store

package enum TransferFailure: Error {
    case unreached(ReachFailure)

    // Ours.
    /// A user, `Policy`, a timer or the daemon's end has stopped it, for this reason.
    case stopped(PeerError.Name)
    /// The obstacle is nil if the peer is reached again and again, but the file gets no further.
    case timedOut(Obstacle?)
    case expired
    /// It was cut off, and its source cannot be read again.
    case interrupted
    case sourceChanged
    case sourceEndedEarly
    case sourceFailed(SystemError)
    case queueFull(limit: Int, count: Int)
    case inboxFull
    case arrivalsHeldUp
    case partialShrank
    case disk(PeerError)
    case store(StoreError)
    /// Our disk has failed while the file was being committed, so it may yet arrive.
    indirect case undecided(TransferFailure)

    // The peer's.
    /// The peer gave this reason, or its session ended. `cause` is in its own words, or empty.
    case theirs(PeerError.Name, cause: String = "")
    case tooLong
    case cutShort
    case checksumMismatch

    package static let cancelled = stopped(.cancelled)

    /// What the peer is told.
    package var name: PeerError.Name {
        switch self {
        case .stopped(let name), .theirs(let name, _): name
        case .unreached: .peerUnreachable
        case .timedOut, .expired: .timeout
        case .interrupted: .interrupted
        case .sourceChanged, .sourceEndedEarly, .sourceFailed: .sourceChanged
        case .queueFull: .noSpace
        case .inboxFull: .peerFull
        case .arrivalsHeldUp, .undecided: .storageFailed
        case .partialShrank, .checksumMismatch: .checksumMismatch
        case .disk(let error): error.name
        case .store(let error): error.name
        case .tooLong, .cutShort: .protocolError
        }
    }

    /// What our disk or our database said, if it was they that failed.
    package var detail: String {
        switch self {
        case .disk(let error): error.message
        case .store(let error): "the database failed: \(error)"
        case .arrivalsHeldUp: "earlier files still wait for the disk to work"
        case .undecided(let cause): cause.detail
        default: ""
        }
    }
}
