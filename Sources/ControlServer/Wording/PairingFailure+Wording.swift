import Mesh
import Model

extension PairingFailure {
    func explained(with peer: Peer, hasCode: Bool = false) -> PeerError {
        let label = peer.label
        switch self {
        case .alreadyUnderWay: return PeerError(.busy, "a pairing with \(label) is under way already")
        case .tooManyAttempts(let limit):
            return PeerError(.busy, "pairing is limited to \(limit) attempts a minute; wait, and try again")
        case .timedOut:
            let cause =
                hasCode
                ? "the code was not confirmed on both sides"
                : peer.isConnected ? "`peerctl pair` was not run on \(label)" : peer.obstacle.text(for: label)
            return PeerError(.timeout, "timed out pairing: \(cause)")
        case .declined: return PeerError(.declined, "the pairing was declined; nothing is trusted")
        case .cancelled: return PeerError(.cancelled, "the client has gone")
        case .peerGaveUp: return PeerError(.declined, "the pairing was declined or given up on \(label)")
        case .peerLeft: return PeerError(.declined, "\(label) left before the pairing was confirmed")
        case .peerRestarted:
            return PeerError(.declined, "\(label) restarted before the pairing was confirmed")
        case .commitmentBroken:
            return PeerError(.declined, "\(label) broke its commitment; someone may be in the middle")
        case .linkChanged:
            return PeerError(
                .declined,
                "the link to \(label) changed before there was a code; run `pair` again on both sides")
        }
    }
}
