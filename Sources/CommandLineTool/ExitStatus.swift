import ControlClient
import Model

package enum ExitStatus: Int32, CaseIterable, Sendable {
    case done, failed, usage, noDaemon, noSuchPeer, timedOut, refused

    init(_ name: PeerError.Name) {
        switch name {
        case .invalidParams: self = .usage
        case .noDaemon: self = .noDaemon
        case .peerNotFound, .peerAmbiguous, .peerKeyChanged: self = .noSuchPeer
        case .timeout: self = .timedOut
        case .declined, .notTrusted, .permissionDenied, .notAllowed, .removed, .wrongFleet, .noSigningKey,
            .tokenUnknown,
            .tokenUsedUp, .tokenExpired, .tokenWithdrawn:
            self = .refused
        default: self = .failed
        }
    }

    var meaning: String {
        switch self {
        case .done: "done"
        case .failed: "failed"
        case .usage: "wrong usage"
        case .noDaemon: "no daemon"
        case .noSuchPeer: "no such peer, or an ambiguous one"
        case .timedOut: "timed out"
        case .refused: "refused"
        }
    }
}
