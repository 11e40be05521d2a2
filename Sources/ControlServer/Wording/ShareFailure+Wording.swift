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
            PeerError(.busy, "another client is publishing \(name.text.quoted); try again")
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

    static func notMirrored(_ name: Label, by peers: [PeerLabel]) -> PeerError {
        let names = peers.prefix(10).map { "\($0)" } + (peers.count > 10 ? ["\(peers.count - 10) more"] : [])
        return PeerError(
            .timeout,
            "\(name.text.quoted) is published, but no mirror has it yet on \(names.joined(separator: ", ")); each needs `peerctl mirror --follow`"
        )
    }
}
