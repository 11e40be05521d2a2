import Model
import Runtime

/// Finds a call's recipients, and reports each as soon as it is found, so that none delays another.
package final class Addressing {
    package enum Resolution {
        case found(Peer)
        case missed(Miss)
        /// An earlier recipient of the call is the same peer.
        case repeated
    }

    /// The recipients of one call that have yet to be found.
    package final class Pending {
        /// Returns false while `all` or a group has nobody.
        fileprivate var attempt: ((Pending) -> Bool)?
        fileprivate var searches: [PeerLookup.Search] = []

        /// Nothing more is reported.
        package func cancel() {
            attempt = nil
            for search in searches { search.cancel() }
        }

        fileprivate func mustWait() -> Bool {
            if attempt?(self) != false { attempt = nil }
            return attempt != nil
        }
    }

    private static let retryInterval = Duration.milliseconds(100)

    private let loop: any EventLoop
    private let roster: Roster
    private let lookup: PeerLookup
    private let backgroundDials: BackgroundDials
    /// Calls for `all` or a group that has nobody yet, as right after boot. Those that skip absent members
    /// may be many, and need no order with calls for others, so they are kept by their recipients.
    private var unaddressed: [Recipients?: [Pending]] = [:]
    private lazy var timer = Timer(on: loop) { [weak self] in
        if let self { unaddressed.keys.forEach(retry) }
    }

    init(loop: any EventLoop, roster: Roster, lookup: PeerLookup) {
        self.loop = loop
        self.roster = roster
        self.lookup = lookup
        backgroundDials = BackgroundDials(loop: loop, lookup: lookup)
    }

    /// Tells `onCount` how many recipients there are, and then tells `onEach` of each, by its
    /// place among them. With `skipsAbsent`, `all` and a group mean those connected, and it waits
    /// only until there is one.
    @discardableResult
    package func resolve(
        _ recipients: Recipients, need: PeerLookup.Need, skipsAbsent: Bool = false, timeout: Duration,
        onCount: @escaping (Result<Int, ReachFailure>) -> Void, onEach: @escaping (Int, Resolution) -> Void
    ) -> Pending {
        if case .subscribers(let ids) = recipients.choice {
            let peers = ids.map(roster.recipient).filter(recipients.includes)
            onCount(.success(peers.count))
            for (place, peer) in peers.enumerated() { onEach(place, .found(peer)) }
            return Pending()
        }
        let deadline = loop.now + timeout
        let unseenDeadline = min(deadline, loop.now + Limits.unseenPeerWait)
        let isQueued = need == .record
        let pending = Pending()
        pending.attempt = { [self] pending in
            let (queries, absent) = expand(recipients, isQueued: isQueued, skipsAbsent: skipsAbsent)
            let refusal = backgroundDials.dial(absent)
            guard queries.isEmpty else {
                onCount(.success(queries.count))
                pending.searches = find(queries, of: recipients, need: need, until: deadline, onEach: onEach)
                return true
            }
            guard refusal != nil || loop.now >= (absent.isEmpty ? unseenDeadline : deadline) else {
                return false
            }
            let failure = refusal ?? (absent.isEmpty ? nobody(recipients) : .allAbsent)
            let lapsed = lapsed(among: recipients, isQueued: isQueued)
            onCount(.failure(lapsed.isEmpty ? failure : .leavingOut(lapsed, failure)))
            return true
        }
        // Those that wait go first, to keep their order. They are tried again only once one could succeed.
        let line = skipsAbsent ? recipients : nil
        if !unaddressed.isEmpty, unaddressed[line] != nil,
            !expand(recipients, isQueued: isQueued, skipsAbsent: skipsAbsent).queries.isEmpty
        {
            retry(line)
        }
        if pending.mustWait() {
            unaddressed[line, default: []].append(pending)
            timer.fire(noLaterThan: loop.now + Self.retryInterval)
        }
        return pending
    }

    /// Runs `job` for each recipient. `completion` gets one outcome for each distinct
    /// one, in the order given.
    @discardableResult
    package func fanOut<Outcome>(
        to recipients: Recipients, need: PeerLookup.Need, timeout: Duration,
        missed: @escaping (Miss) -> Outcome,
        job: @escaping (Peer, @escaping (Outcome) -> Void) -> Void,
        completion: @escaping (Result<[Outcome], ReachFailure>) -> Void
    ) -> Pending {
        var outcomes: [Outcome?] = []
        var remaining = 0
        func finish(_ index: Int, _ outcome: Outcome?) {
            outcomes[index] = outcome
            remaining -= 1
            if remaining == 0 { completion(.success(outcomes.compactMap { $0 })) }
        }
        return resolve(recipients, need: need, timeout: timeout) { result in
            guard case .success(let count) = result, count > 0 else {
                return completion(result.map { _ in [] })
            }
            outcomes = Array(repeating: nil, count: count)
            remaining = count
        } onEach: { index, resolution in
            switch resolution {
            case .found(let peer): job(peer) { finish(index, $0) }
            case .missed(let miss): finish(index, missed(miss))
            case .repeated: finish(index, nil)
            }
        }
    }

    /// Those that `resolve` would pass over now, though the caller may count on them.
    package func leftOut(of recipients: Recipients, isQueued: Bool, skipsAbsent: Bool = false) -> [LeftOut] {
        guard skipsAbsent, case .role(let role) = recipients.choice else {
            return lapsed(among: recipients, isQueued: isQueued).map {
                LeftOut(peer: $0, cause: .lacksMeshKey)
            }
        }
        return members(withRole: role).filter { roster.peers[$0]?.isConnected != true }.map {
            LeftOut(peer: PeerLabel(id: $0, name: roster.name(of: $0)), cause: .isAway)
        }
    }

    /// Lists the peers that would be recipients now, had they not lost their trust with a
    /// change of the mesh key.
    private func lapsed(among recipients: Recipients, isQueued: Bool) -> [PeerLabel] {
        let members: [Peer]
        switch recipients.choice {
        case .named, .subscribers, .role: return []
        case .all where isQueued: members = Array(roster.peers.values)
        case .all: members = recipients.isTrustedOnly ? roster.active.values.filter(\.isHere) : []
        case .group(let group): members = self.members(of: group)
        }
        let lapsed = members.filter { $0.record.hasHeldMeshKey && $0.standing == .guest }
        return lapsed.filter { recipients.isTrustedOnly || !$0.isHere }.sortedByName().map(\.label)
    }

    private func find(
        _ queries: [String], of recipients: Recipients, need: PeerLookup.Need, until deadline: Instant,
        onEach: @escaping (Int, Resolution) -> Void
    ) -> [PeerLookup.Search] {
        var found: Set<PeerID> = []
        return queries.enumerated().map { index, query in
            lookup.find(query, need: need, timeout: deadline - loop.now, allowsOwnID: true) { result in
                switch result {
                case .success(let peer) where !recipients.includes(peer):
                    onEach(index, .missed(Miss(query: query, peer: peer.label, failure: .guest(peer.label))))
                case .success(let peer):
                    onEach(
                        index, queries.count == 1 || found.insert(peer.id).inserted ? .found(peer) : .repeated
                    )
                case .failure(let miss): onEach(index, .missed(miss))
                }
            }
        }
    }

    private func members(of group: Label) -> [Peer] {
        roster.index.members(of: group).compactMap { roster.peers[$0] }
            .filter { $0.record.groups.contains(group) }
    }

    /// Like a group's members, they leave this daemon out.
    private func members(withRole role: Label) -> [PeerID] {
        roster.policy.fleet?.members(withRole: role).filter { $0 != roster.localPeer.id } ?? []
    }

    private func retry(_ line: Recipients?) {
        let waiting = (unaddressed.removeValue(forKey: line) ?? []).filter { $0.mustWait() }
        guard !waiting.isEmpty else { return }
        unaddressed[line] = waiting + (unaddressed[line] ?? [])
        timer.fire(noLaterThan: loop.now + Self.retryInterval)
    }

    private func expand(_ recipients: Recipients, isQueued: Bool, skipsAbsent: Bool) -> (
        queries: [String], absent: [Peer]
    ) {
        let isMember = { (peer: Peer) in peer.isHere || peer.standing == .trusted }
        let chosen: [Peer]
        switch recipients.choice {
        case .named(let names): return (names, [])
        case .subscribers(let ids): return (ids.map(\.description), [])
        case .role(let role) where !skipsAbsent: return (members(withRole: role).map(\.description), [])
        case .role(let role): chosen = members(withRole: role).compactMap { roster.peers[$0] }
        case .all where isQueued:
            let unmet = roster.policy.fleet?.members.keys.filter {
                roster.peers[$0] == nil && $0 != roster.localPeer.id
            }
            chosen = roster.peers.values.filter(isMember) + (unmet ?? []).map(roster.peer)
        case .all: chosen = roster.active.values.filter(\.isHere)
        case .group(let group): chosen = members(of: group).filter(isMember)
        }
        let peers = chosen.filter(recipients.includes)
        let isSkipped = { (peer: Peer) in skipsAbsent && !peer.isConnected }
        return (peers.filter { !isSkipped($0) }.sortedByName().map(\.id.description), peers.filter(isSkipped))
    }

    private func nobody(_ recipients: Recipients) -> ReachFailure {
        if case .role(let role) = recipients.choice {
            return members(withRole: role).isEmpty
                ? .nobodyHasRole(role, isInFleet: roster.policy.fleet != nil) : .allAbsent
        }
        let group: Label? = if case .group(let group) = recipients.choice { group } else { nil }
        return .nobody(group: group, isTrustedOnly: recipients.isTrustedOnly)
    }
}
