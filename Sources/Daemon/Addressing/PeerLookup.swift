import ControlProtocol
import Model
import Session
import Systemd

/// Finds the peers that calls name, waiting for those not yet seen and pinning the names it uses.
final class PeerLookup {
    enum Need {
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

    struct Failure: Error {
        let error: PeerError
        /// The peer, if it was found but not reached.
        var peer: PeerSummary?
    }

    final class Search {
        fileprivate let query: String
        fileprivate let need: Need
        /// Until when an unknown name is waited for. Nil waits as long as `deadline`.
        fileprivate let patience: Instant?
        fileprivate let deadline: Instant?
        fileprivate var invitation: Invitation?
        fileprivate var demand: Demand?
        fileprivate var completion: ((Result<Peer, Failure>) -> Void)?

        fileprivate init(query: String, need: Need, patience: Instant?, deadline: Instant?) {
            (self.query, self.need, self.patience, self.deadline) = (query, need, patience, deadline)
        }

        func cancel() { (completion, demand) = (nil, nil) }
    }

    /// Of a burst of unknown names, only so many get a suggestion.
    private static let maxHints = 8

    /// Rises whenever a name may have come to mean another peer.
    private(set) var generation = 0
    private let node: Node
    private let roster: Roster
    private var searches: [Search] = []
    /// Cancelled searches are dropped at this count, since on a quiet network no review may come.
    private var sweepAt = 64
    private var cache: [[UInt8]: Result<PeerID, PeerError>] = [:]
    private var hints: [String: String] = [:]
    private var hintedAt = Instant.zero
    private var isStale = false
    private lazy var recheck = CoalescedTask(loop: node.loop) { [unowned self] in review() }
    private lazy var timer = Timer(on: node.loop) { [unowned self] in review() }

    init(node: Node, roster: Roster) {
        (self.node, self.roster) = (node, roster)
        roster.changeObservers.append { [unowned self] _ in
            (cache, hints, isStale) = ([:], [:], true)
            generation += 1
            recheck.schedule()
        }
    }

    /// For calls about the record itself: at once, and without pinning.
    func known(_ query: String) throws(PeerError) -> Peer {
        try peer(sender(query)).get()
    }

    /// The peer that a search has just found, if it is connected, and so no earlier search waits for it.
    func connected(_ query: String) -> Peer? {
        isStale ? nil : (try? resolve(query).get()).flatMap { $0.isConnected ? $0 : nil }
    }

    /// For filters: a full ID stands for itself, known or not.
    func sender(_ query: String) throws(PeerError) -> PeerID {
        try fit(query).mapError { withHint($0, for: query) }.get()
    }

    /// Like `sender`, but with no hint in its error, and so cheap enough to ask at every event.
    func fit(_ query: String) -> Result<PeerID, PeerError> {
        PeerID(query).map { .success($0) }
            ?? NameResolution.resolve(query, among: candidates(for: query), allowsAway: true)
    }

    /// Searches for one name complete in the order in which they were made, perhaps before this returns.
    @discardableResult
    func find(
        _ query: String, need: Need, timeout: Duration?, invitation: Invitation? = nil,
        completion: @escaping (Result<Peer, Failure>) -> Void
    ) -> Search {
        if isStale { review() }
        let now = node.now
        let patience =
            need == .arrival ? nil : now + min(timeout ?? Limits.unseenPeerWait, Limits.unseenPeerWait)
        let search = Search(query: query, need: need, patience: patience, deadline: timeout.map { now + $0 })
        (search.completion, search.invitation) = (completion, invitation)
        if advance(search, now: now) { searches.append(search) }
        if searches.count >= sweepAt {
            searches.removeAll { $0.completion == nil }
            sweepAt = 2 * searches.count + 64
        }
        return search
    }

    private func candidates(for query: String) -> [NameResolution.Candidate] {
        roster.index.fitting(query).compactMap { roster.peers[$0] }.map {
            .init(
                id: $0.id, name: $0.name?.text, isTrusted: $0.isTrusted, isPresent: $0.isPresent,
                pins: $0.record.pins)
        }
    }

    /// Only once a search has failed for good, since it compares the name with every known one.
    private func withHint(_ error: PeerError, for query: String) -> PeerError {
        guard error.name == .peerNotFound, PeerID(query) == nil else { return error }
        if node.now - hintedAt > .seconds(1) { hints = [:] }
        if hints[query] == nil, hints.count < Self.maxHints {
            hints[query] = Spelling.hint(for: query, in: roster.peers.values.compactMap { $0.name?.text })
            hintedAt = node.now
        }
        let hint = hints[query] ?? ""
        return PeerError(error.name, error.message + (hint.isEmpty ? "; see `peerctl list`" : hint))
    }

    private func peer(_ id: PeerID) -> Result<Peer, PeerError> {
        if let peer = roster.peers[id] { return .success(peer) }
        let cause =
            id == node.id ? "\(id) is this daemon's own ID" : "no peer with the ID \(id) has been seen"
        return .failure(PeerError(.peerNotFound, cause))
    }

    private func resolve(_ query: String) -> Result<Peer, PeerError> {
        let key = Array(query.utf8)
        let id =
            cache[key] ?? PeerID(query).map { .success($0) }
            ?? NameResolution.resolve(query, among: candidates(for: query))
        if cache.count < 256, key.count < 256 { cache[key] = id }
        return id.flatMap(peer)
    }

    private func review() {
        isStale = false
        let (waiting, now) = (searches, node.now)
        searches = []
        let remaining = waiting.filter { advance($0, now: now) }
        searches = remaining + searches
    }

    /// True if it must wait on.
    private func advance(_ search: Search, now: Instant) -> Bool {
        guard search.completion != nil else { return false }
        let isLate = search.deadline.map { now >= $0 } ?? false
        var wake = search.deadline
        switch resolve(search.query) {
        case .success(let peer):
            if peer.record.isBlocked {
                return finish(search, .failure(Failure(error: peer.blockedError, peer: peer.summary)))
            }
            if search.need == .sighting { return finish(search, .success(peer)) }
            let isByName = peer.name?.folded == search.query.lowercased()
            let isSettled = !isByName || peer.record.isPinned(as: search.query)
            let isProved =
                peer.isConnected || (search.need == .record && peer.record.name?.folded == peer.name?.folded)
            if isProved, !isSettled, search.need != .arrival, peer.hasEverConnected {
                peer.record.pin(search.query)
                roster.records.save(peer.record)
            }
            if isProved || (isSettled && [.identity, .record].contains(search.need)) {
                return finish(search, .success(peer))
            }
            guard !isLate else {
                let isUnreachable = search.invitation != nil && !peer.outreach.dialer.isAwaitingAnswer
                let error = PeerError(
                    isUnreachable ? .peerUnreachable : .timeout,
                    "timed out connecting to \(peer.label): \(peer.outreach.obstacle)")
                return finish(search, .failure(Failure(error: error, peer: peer.summary)))
            }
            if search.need != .arrival, search.demand?.peer !== peer {
                search.demand = Demand(
                    peer, for: search.invitation == nil ? .use : .invite, invitation: search.invitation
                ) { [unowned self, weak search, unowned peer] error in
                    if let search { _ = finish(search, .failure(Failure(error: error, peer: peer.summary))) }
                }
            }
        case .failure(let error):
            if error.name == .peerAmbiguous || search.patience.map({ now >= $0 }) == true {
                return finish(search, .failure(Failure(error: withHint(error, for: search.query))))
            }
            guard !isLate else {
                let error = withHint(error, for: search.query)
                let late = error.name == .peerNotFound ? PeerError(.timeout, "timed out: \(error)") : error
                return finish(search, .failure(Failure(error: late)))
            }
            search.demand = nil
            wake = search.patience ?? search.deadline
        }
        // Not sooner, or a thousand deadlines a millisecond apart would each start a review.
        timer.fire(noLaterThan: wake.map { max($0, now + .milliseconds(20)) })
        return true
    }

    private func finish(_ search: Search, _ result: Result<Peer, Failure>) -> Bool {
        search.completion?(result)
        search.cancel()
        return false
    }
}
