import Model

/// Works out which peer a user means by a name, an ID or a prefix of one.
enum NameResolution {
    struct Candidate {
        let id: PeerID
        var name: String?
        var isTrusted = false
        var isPresent = false
        var pins: [String] = []
    }

    /// With `allowsAway`, a pinned key that is away is the answer even while another has its name.
    static func resolve(_ query: String, among candidates: [Candidate], allowsAway: Bool = false) -> Result<
        PeerID, ReachFailure
    > {
        let folded = query.lowercased()
        let isNamed = { (candidate: Candidate) in candidate.name?.lowercased() == folded }
        let ranked = candidates.compactMap { candidate in
            rank(candidate, query, folded).map { ($0, candidate) }
        }
        let best = ranked.map(\.0).max()
        let winners = ranked.filter { $0.0 == best }.map(\.1).sorted { $0.id.description < $1.id.description }
        guard winners.count <= 1 else {
            return .failure(.ambiguous(query, among: winners.map(\.id)))
        }
        if let winner = winners.first {
            if allowsAway || hasPrefix(winner, folded) || (isNamed(winner) && winner.isPresent) {
                return .success(winner.id)
            }
            if let other = candidates.first(where: { $0.isPresent && isNamed($0) }) {
                return .failure(.keyChanged(query, now: other.id, before: winner.id))
            }
            if isNamed(winner) { return .success(winner.id) }
        }
        return .failure(.unknownName(query))
    }

    private static func hasPrefix(_ candidate: Candidate, _ folded: String) -> Bool {
        folded.utf8.count >= PeerID.shortestPrefix && candidate.id.description.utf8.starts(with: folded.utf8)
    }

    /// Nil if the candidate does not fit at all. Each reason outweighs all that follow it.
    private static func rank(_ candidate: Candidate, _ query: String, _ folded: String) -> Int? {
        let isPrefix = hasPrefix(candidate, folded)
        let isPinned = candidate.pins.contains { $0.lowercased() == folded }
        guard isPrefix || isPinned || candidate.name?.lowercased() == folded else { return nil }
        let reasons = [
            candidate.isTrusted,
            candidate.pins.contains { $0.utf8.elementsEqual(query.utf8) },
            // A stranger who is away, and was never addressed, has no claim on a name.
            isPrefix || isPinned || candidate.isPresent,
            isPrefix || candidate.name?.utf8.elementsEqual(query.utf8) == true,
            isPinned,
        ]
        return reasons.reduce(0) { $0 * 2 + ($1 ? 1 : 0) }
    }
}
