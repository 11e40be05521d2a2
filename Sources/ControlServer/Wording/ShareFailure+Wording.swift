import Model
import Shares

extension ShareFailure: Explainable {
    var explained: PeerError {
        switch self {
        case .disk(let error): error
        case .value(let failure): failure.explained
        case .tooMany(let limit):
            PeerError(
                .noSpace,
                "this machine has \(limit) shares, which is as many as it may; drop one with `peerctl unshare`"
            )
        case .beingPublished(let name):
            PeerError(
                .busy,
                "another client is publishing \(name.text.quoted), or its attempt is still being undone; try again"
            )
        case .notHere(let name):
            PeerError(
                .notFound,
                "this machine neither publishes nor keeps a share \(name.text.quoted); see `peerctl shares`")
        }
    }
}

extension PeerError {
    static func noShare(_ name: Label) -> PeerError {
        PeerError(
            .notFound,
            "no share \(name.text.quoted) is known here; see `peerctl shares`. It comes only from trusted peers, as the rules allow"
        )
    }

    static func stuckFetch(of name: Label, _ progress: Reading.Progress?) -> PeerError {
        let cause =
            if let source = progress?.lastBadSource {
                "\(source) sent wrong blocks, and nobody else has them; publish it again with --check-all"
            } else if progress?.sources ?? 0 == 0 {
                "no peer in reach offers its newest version; switch on its publisher, or a mirror that has it"
            } else {
                "the peers in reach lack some of its blocks, or have stopped sending; what has come is kept"
            }
        return PeerError(.timeout, "cannot fetch \(name.text.quoted): \(cause)")
    }

    /// `versions` are those that the peers' mirrors last reported.
    static func notMirrored(
        _ name: Label, by peers: [PeerLabel], away: Set<PeerID>, versions: [PeerID: Int64]
    )
        -> PeerError
    {
        var parts = peers.prefix(10).map { peer -> String in
            let isAway = away.contains(peer.id)
            guard let version = versions[peer.id] else {
                return isAway ? "\(peer) is away" : "\(peer) has reported no version"
            }
            return isAway ? "\(peer) is away, at version \(version)" : "\(peer) is at version \(version)"
        }
        if peers.count > 10 { parts.append("\(peers.count - 10) more lack it") }
        if peers.contains(where: { !away.contains($0.id) }) {
            parts.append("check that `peerctl mirror --follow` runs on each that is on")
        }
        return PeerError(
            .timeout,
            "\(name.text.quoted) is published, but not every mirror has it: \(parts.joined(separator: "; "))")
    }
}
