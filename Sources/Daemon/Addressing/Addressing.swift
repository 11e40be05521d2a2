import Model
import Systemd

/// Runs a job for each of a call's recipients, each as soon as it is found, so that none delays another.
final class Addressing {
    /// A recipient that the job never started for.
    struct Miss {
        let peer: PeerID?
        let name: String
        let error: PeerError
    }

    /// The recipients of one call that have yet to be found.
    final class Pending {
        /// Returns false while `all` or a group has nobody.
        fileprivate var attempt: (() -> Bool)?
        fileprivate var searches: [PeerLookup.Search] = []

        /// No more jobs start, and what they would have needed is let go.
        func cancel() {
            attempt = nil
            for search in searches { search.cancel() }
        }

        fileprivate func mustWait() -> Bool {
            if attempt?() != false { attempt = nil }
            return attempt != nil
        }
    }

    private let node: Node
    private let roster: Roster
    private let lookup: PeerLookup

    private let summons: Summons

    /// Calls for `all` or a group that has nobody yet, as right after boot. Those that skip absent members may
    /// be many, and need no order with calls for others, so they are kept by their recipients.
    private var unaddressed: [Recipients?: [Pending]] = [:]
    private lazy var timer = Timer(on: node.loop) { [unowned self] in unaddressed.keys.forEach(retry) }

    init(node: Node, roster: Roster, lookup: PeerLookup) {
        (self.node, self.roster, self.lookup) = (node, roster, lookup)
        summons = Summons(node: node, lookup: lookup)
    }

    /// `completion` gets one outcome for each distinct recipient, in the order given. With `skipsAbsent`,
    /// `all` and a group mean those connected, and it waits only until there is one.
    @discardableResult
    func fanOut<Outcome>(
        to recipients: Recipients, need: PeerLookup.Need, skipsAbsent: Bool = false, timeout: Duration,
        missed: @escaping (Miss) -> Outcome,
        job: @escaping (Peer, @escaping (Outcome) -> Void) -> Void,
        completion: @escaping (Result<[Outcome], PeerError>) -> Void
    ) -> Pending {
        let (deadline, patience) = (node.now + timeout, node.now + min(timeout, Limits.unseenPeerWait))
        let pending = Pending()
        pending.attempt = { [self, unowned pending] in
            let (queries, absent) = expand(recipients, isQueued: need == .record, skipsAbsent: skipsAbsent)
            let refusal = summons.call(absent)
            guard !queries.isEmpty else {
                guard refusal != nil || node.now >= (absent.isEmpty ? patience : deadline) else {
                    return false
                }
                let error = refusal ?? (absent.isEmpty ? Self.nobody(recipients) : Self.allAbsent)
                let note = leftOut(of: recipients, isQueued: need == .record).summary
                completion(.failure(note.map { PeerError(error.name, "\(error.message). \($0)") } ?? error))
                return true
            }
            var outcomes = [Outcome?](repeating: nil, count: queries.count)
            var (remaining, addressed) = (queries.count, Set<PeerID>())
            func finish(_ index: Int, _ outcome: Outcome?) {
                outcomes[index] = outcome
                remaining -= 1
                if remaining == 0 { completion(.success(outcomes.compactMap { $0 })) }
            }
            for (index, query) in queries.enumerated() {
                let search = lookup.find(query, need: need, timeout: deadline - node.now) { result in
                    switch result {
                    case .success(let peer) where recipients.isTrustedOnly && !peer.isTrusted:
                        let error = PeerError(
                            .notTrusted, "\(peer.label) is a guest, and only trusted peers were asked for")
                        finish(index, missed(Miss(peer: peer.id, name: peer.name?.text ?? "", error: error)))
                    case .success(let peer):
                        if addressed.insert(peer.id).inserted {
                            job(peer) { finish(index, $0) }
                        } else {
                            finish(index, nil)
                        }
                    case .failure(let failure):
                        let name = failure.peer?.name ?? query
                        finish(index, missed(Miss(peer: failure.peer?.id, name: name, error: failure.error)))
                    }
                }
                pending.searches.append(search)
            }
            return true
        }
        // Those that wait go first, to keep their order; but they are tried again only once one could succeed.
        let line = skipsAbsent ? recipients : nil
        if !unaddressed.isEmpty, unaddressed[line] != nil,
            !expand(recipients, isQueued: need == .record, skipsAbsent: skipsAbsent).queries.isEmpty
        {
            retry(line)
        }
        if pending.mustWait() {
            unaddressed[line, default: []].append(pending)
            timer.fire(noLaterThan: node.now + .milliseconds(100))
        }
        return pending
    }

    /// Those that `fanOut` would count in now, had they kept their trust.
    func leftOut(of recipients: Recipients, isQueued: Bool) -> LeftOut {
        let members: [Peer]
        switch recipients.choice {
        case .named: members = []
        case .all where isQueued: members = Array(roster.peers.values)
        case .all: members = recipients.isTrustedOnly ? roster.active.values.filter(isHere) : []
        case .group(let group): members = self.members(of: group)
        }
        let lapsed = members.filter { $0.record.hasHeldMeshKey && !$0.isTrusted && !$0.record.isBlocked }
        return LeftOut(roster.sorted(lapsed.filter { recipients.isTrustedOnly || !isHere($0) }))
    }

    /// A session that is between two links still counts.
    private func isHere(_ peer: Peer) -> Bool { peer.session.multiplexer != nil && peer.isPresent }

    private func members(of group: Label) -> [Peer] {
        roster.index.members(of: group).compactMap { roster.peers[$0] }
            .filter { $0.record.groups.contains(group) }
    }

    private func retry(_ line: Recipients?) {
        let waiting = (unaddressed.removeValue(forKey: line) ?? []).filter { $0.mustWait() }
        guard !waiting.isEmpty else { return }
        unaddressed[line] = waiting + (unaddressed[line] ?? [])
        timer.fire(noLaterThan: node.now + .milliseconds(100))
    }

    private func expand(_ recipients: Recipients, isQueued: Bool, skipsAbsent: Bool) -> (
        queries: [String], absent: [Peer]
    ) {
        let chosen: [Peer]
        switch recipients.choice {
        case .named(let names): return (names, [])
        case .all where isQueued: chosen = roster.peers.values.filter { isHere($0) || $0.isTrusted }
        case .all: chosen = roster.active.values.filter(isHere)
        case .group(let group): chosen = members(of: group).filter { isHere($0) || $0.isTrusted }
        }
        let peers = chosen.filter { $0.isTrusted || !recipients.isTrustedOnly }
        let isSkipped = { (peer: Peer) in skipsAbsent && !peer.isConnected }
        return (roster.sorted(peers.filter { !isSkipped($0) }).map(\.id.description), peers.filter(isSkipped))
    }

    private static let allAbsent = PeerError(
        .timeout, "timed out: no recipient is connected; see `peerctl list --all`")

    private static func nobody(_ recipients: Recipients) -> PeerError {
        let peer = recipients.isTrustedOnly ? "trusted peer" : "peer"
        guard case .group(let group) = recipients.choice else {
            return PeerError(.peerNotFound, "no \(peer) is connected; see `peerctl doctor`")
        }
        return PeerError(.peerNotFound, "no \(peer) is in the group \(group.text.quoted); see `peerctl list`")
    }
}
