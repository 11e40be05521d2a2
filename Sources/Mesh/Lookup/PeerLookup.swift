import Model
import Runtime
import Session

/// Finds the peers that calls name, waiting for those not yet seen and pinning the names that it uses.
package final class PeerLookup: Service {
    package enum Need {
        /// Whoever has the name, even by a mere advertisement. Nothing is dialled or pinned.
        case sighting
        /// The key that the name belongs to, which need not be connected once the name is pinned.
        case identity
        /// The same, but a name that the peer gave in an earlier session is good enough to pin.
        case record
        case connection
        /// A connection that comes about by itself: nothing is dialled, and an unknown name is no error yet.
        case arrival
    }

    package final class Search {
        fileprivate let query: String
        fileprivate let need: Need
        /// Until when an unknown name is waited for. Nil waits as long as `deadline`.
        fileprivate let unseenDeadline: Instant?
        fileprivate let deadline: Instant?
        fileprivate var invitation: Invitation?
        fileprivate var demand: Demand?
        fileprivate var completion: ((Result<Peer, Miss>) -> Void)?

        fileprivate init(query: String, need: Need, timeout: Duration?, now: Instant) {
            self.query = query
            self.need = need
            unseenDeadline =
                need == .arrival ? nil : now + min(timeout ?? Limits.unseenPeerWait, Limits.unseenPeerWait)
            deadline = timeout.map { now + $0 }
        }

        package func cancel() {
            completion = nil
            demand = nil
        }

        fileprivate func finish(_ result: Result<Peer, Miss>) {
            completion?(result)
            cancel()
        }

        fileprivate func fail(_ failure: ReachFailure, of peer: Peer? = nil) {
            finish(.failure(Miss(query: query, peer: peer?.label, failure: failure)))
        }
    }

    /// Of a burst of unknown names, only so many get a suggestion.
    private static let maxHints = 8

    private let loop: any EventLoop
    private let roster: Roster
    private var searches: [Search] = []
    /// Cancelled searches are dropped at this count, since on a quiet network no review may come.
    private var sweepAt = 64
    private var cache: [[UInt8]: Result<PeerID, ReachFailure>] = [:]
    private var hints: [String: String] = [:]
    private var hintedAt = Instant.zero
    private var isStale = false
    private lazy var recheck = CoalescedTask(loop: loop) { [weak self] in self?.review() }
    private lazy var timer = Timer(on: loop) { [weak self] in self?.review() }

    init(loop: any EventLoop, roster: Roster) {
        self.loop = loop
        self.roster = roster
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        if case .changed = event { forgetAnswers() }
    }

    package func handle(_ event: LifecycleEvent) { if case .policyChanged = event { forgetAnswers() } }

    private func forgetAnswers() {
        cache = [:]
        hints = [:]
        isStale = true
        recheck.schedule()
    }

    /// Finds a peer for a call about its record: at once, and without pinning.
    package func known(_ query: String) throws(ReachFailure) -> Peer { try peer(id(of: query)).get() }

    /// Finds the key that a filter means. A full ID stands for itself, known or not.
    package func id(of query: String) throws(ReachFailure) -> PeerID {
        try fit(query).mapError(withHint).get()
    }

    /// Like `id(of:)`, but its failure has no hint, so it is cheap enough to ask at every event.
    package func fit(_ query: String) -> Result<PeerID, ReachFailure> {
        PeerID(query).map { .success($0) }
            ?? NameResolution.resolve(query, among: candidates(for: query), allowsAway: true)
    }

    /// Searches for one name complete in the order in which they were made, perhaps before this returns.
    /// With `allowsOwnID`, our own full ID finds this daemon.
    @discardableResult
    package func find(
        _ query: String, need: Need, timeout: Duration?, invitation: Invitation? = nil,
        allowsOwnID: Bool = false,
        completion: @escaping (Result<Peer, Miss>) -> Void
    ) -> Search {
        if isStale { review() }
        let now = loop.now
        let search = Search(query: query, need: need, timeout: timeout, now: now)
        search.completion = completion
        search.invitation = invitation
        if allowsOwnID, case .failure(.ownID(let id)) = resolve(query) {
            search.finish(.success(roster.recipient(id)))
        } else {
            advance(search, now: now)
        }
        if search.completion != nil { searches.append(search) }
        if searches.count >= sweepAt {
            searches.removeAll { $0.completion == nil }
            sweepAt = 2 * searches.count + 64
        }
        return search
    }

    private func candidates(for query: String) -> [NameResolution.Candidate] {
        let members = roster.policy.fleet?.members(named: query).filter { $0 != roster.localPeer.id } ?? []
        var peers = roster.index.fitting(query).subtracting(members).compactMap { roster.peers[$0] }
        // A member's name is signed, so nobody else has a claim on it.
        if !members.isEmpty { peers = peers.filter { $0.id.description.hasPrefix(query.lowercased()) } }
        return members.map { .init(id: $0, name: query, isTrusted: true, isPresent: true) }
            + peers.map {
                .init(
                    id: $0.id, name: members.isEmpty ? $0.name?.text : nil,
                    isTrusted: $0.standing == .trusted,
                    isPresent: $0.isPresent, pins: members.isEmpty ? $0.record.pins : [])
            }
    }

    /// Call it only once a search has failed for good, since it compares the name with every known one.
    private func withHint(_ failure: ReachFailure) -> ReachFailure {
        guard case .unknownName(let query, _) = failure else { return failure }
        if loop.now - hintedAt > .seconds(1) { hints = [:] }
        if hints[query] == nil, hints.count < Self.maxHints {
            hints[query] = Spelling.hint(for: query, in: roster.peers.values.compactMap { $0.name?.text })
            hintedAt = loop.now
        }
        return .unknownName(query, hint: hints[query] ?? "")
    }

    private func peer(_ id: PeerID) -> Result<Peer, ReachFailure> {
        guard id != roster.localPeer.id else { return .failure(.ownID(id)) }
        let isKnown =
            roster.peers[id] != nil || roster.policy.vouches(for: id)
            || roster.policy.fleet?.removed[id] != nil
        return isKnown ? .success(roster.peer(id)) : .failure(.unknownID(id))
    }

    private func resolve(_ query: String) -> Result<Peer, ReachFailure> {
        let key = Array(query.utf8)
        if let id = cache[key] { return id.flatMap(peer) }
        let id =
            PeerID(query).map { .success($0) } ?? NameResolution.resolve(query, among: candidates(for: query))
        if cache.count < 256, key.count < 256 { cache[key] = id }
        return id.flatMap(peer)
    }

    private func review() {
        isStale = false
        let waiting = searches
        let now = loop.now
        searches = []
        for search in waiting where search.completion != nil { advance(search, now: now) }
        searches = waiting.filter { $0.completion != nil } + searches
    }

    private func advance(_ search: Search, now: Instant) {
        let isLate = search.deadline.map { now >= $0 } ?? false
        var wake = search.deadline
        switch resolve(search.query) {
        case .success(let peer): advance(search, found: peer, isLate: isLate)
        case .failure(let failure):
            if case .ambiguous = failure { return search.fail(failure) }
            if search.unseenDeadline.map({ now >= $0 }) == true { return search.fail(withHint(failure)) }
            if case .keyChanged = failure, isLate { return search.fail(failure) }
            if isLate { return search.fail(.timedOutFinding(withHint(failure))) }
            search.demand = nil
            wake = search.unseenDeadline ?? search.deadline
        }
        guard search.completion != nil else { return }
        // Not sooner, or a thousand deadlines a millisecond apart would each start a review.
        timer.fire(noLaterThan: wake.map { max($0, now + .milliseconds(20)) })
    }

    private func advance(_ search: Search, found peer: Peer, isLate: Bool) {
        if peer.standing == .blocked { return search.fail(.refused(peer.blockage, peer.label), of: peer) }
        if search.need == .sighting { return search.finish(.success(peer)) }
        let isSettled =
            peer.subject.member != nil || peer.record.isPinned(as: search.query)
            || peer.name?.folded != search.query.lowercased()
        let isProved =
            peer.isConnected || (search.need == .record && peer.record.name?.folded == peer.name?.folded)
        if isProved, !isSettled, search.need != .arrival, peer.hasEverConnected {
            peer.record.pin(search.query)
            roster.records.save(peer.record)
        }
        if isProved || (isSettled && [.identity, .record].contains(search.need)) {
            return search.finish(.success(peer))
        }
        if isLate {
            return search.fail(
                .timedOut(peer.label, peer.obstacle, wasInviting: search.invitation != nil), of: peer)
        }
        guard search.need != .arrival, search.demand?.peer !== peer else { return }
        search.demand = Demand(
            peer, for: search.invitation == nil ? .use : .invite, invitation: search.invitation
        ) {
            [weak search, weak peer] in search?.fail($0, of: peer)
        }
    }
}
