import Mesh
import Model
import Replication
import Runtime
import Session
import Store

/// Takes lasting values from one peer, over one channel. It has one request out at a time, and reads no
/// further while records are being checked and stored.
final class Taker {
    /// With more, they are dropped and the peer is compared with anew.
    private static let maxOffers = 48_000
    /// How many records the writers of one comparison may have between them, and how many
    /// one request asks for.
    private static let recordsPerComparison = 16_000
    private static let recordsPerRequest = 1024
    private static let bytesPerBatch = 256 << 10
    private static let retryDelay = Duration.seconds(5)
    /// Past this many useless records a second, the peer is not read. A forged one counts as many.
    private static let wastePerSecond = 1000
    private static let forgeryWaste = 250

    let peer: Peer
    let channel: Channel
    /// The starts of the IDs of those to which the peer passes values on.
    private(set) var neighbours: Set<UInt64> = []
    /// Some record from it has not been offered to its neighbours.
    var isReliedOn = false
    /// Called with those of its neighbours that it no longer reaches.
    var onNeighboursLeft: (([UInt64]) -> Void)?
    /// Called once, when we have been given all that the peer had at its first summary.
    var onCaughtUp: (() -> Void)?

    private let scope: Scope
    private let intake: Intake
    private let loop: any EventLoop
    /// Of its lists, and of the batch that is being stored.
    private let claim: MemoryClaim
    private var summary: UInt64?
    private var mustCompare = false
    private var hasHadSummary = false
    private var hasCompared = false
    private var turn = Turn.none
    private var holdings = Queue<ValueMessage.Holding>()
    private var offers = Queue<ValueMessage.Offer>()
    /// Those that another peer has been asked for.
    private var postponed: [ValueMessage.Offer] = []
    private var asked: [ValueMessage.Offer] = []
    /// A message that has been read, and waits for the records before it to be stored.
    private var heldBack: ValueMessage?
    private var isAwaitingAnswer = false
    private var isBusy = false
    private var lastProgress = Instant.zero
    private var pausedUntil = Instant.zero
    private var waste = TokenBucket(perSecond: Taker.wastePerSecond, burst: .seconds(4))
    private lazy var pause = Timer(on: loop) { [weak self] in self?.advance() }
    private lazy var postponement = Timer(on: loop) { [weak self] in self?.reconsiderPostponed() }

    private enum Turn { case none, awaited, held }

    init(_ channel: Channel, from peer: Peer, scope: Scope, intake: Intake, loop: any EventLoop) {
        self.channel = channel
        self.peer = peer
        self.scope = scope
        self.intake = intake
        self.loop = loop
        claim = MemoryClaim(on: peer.memory)
        channel.onChange = { [weak self] in
            self?.lastProgress = loop.now
            self?.advance()
        }
    }

    /// A guest's bytes stay in the channel, where its credit bounds them.
    private var isOpen: Bool { channel.failure == nil && scope.dealings(with: peer).isHeard }

    func isMoving(now: Instant) -> Bool { isOpen && (isBusy || now - lastProgress < Intake.maxSilence) }

    /// If the session goes on, the peer then opens a new channel, which starts with a summary.
    func close(_ reason: PeerError.Name = .cancelled) {
        channel.abort(reason)
        endRequest()
        endTurn()
        if turn == .awaited { intake.stopWaiting(for: self) }
    }

    /// Looks for anything that the peer has and we lack, even if it has said nothing new.
    func compare() {
        mustCompare = true
        advance()
    }

    /// Called by the `Intake`. Returns false if there is no longer anything to compare.
    func takeTurn() -> Bool {
        turn = .none
        // One that is fetching what was offered asks again when it has done.
        guard isOpen, !isBusy, !isAwaitingAnswer, pause.deadline == nil else { return false }
        guard needsComparison else {
            loop.afterThisEvent { [self] in advance() }
            return false
        }
        hasCompared = hasHadSummary
        turn = .held
        summary = nil
        mustCompare = false
        request(.compareWriters(scope.buckets(for: peer)))
        return true
    }

    private var needsComparison: Bool {
        if summary != nil, summary == scope.summary(for: peer) { summary = nil }
        return mustCompare || summary != nil
    }

    private func advance() {
        guard channel.failure == nil else { return close() }
        guard isOpen, !isBusy else { return }
        let readyAt = max(pausedUntil, waste.readyAt)
        guard readyAt <= loop.now else { return pause.fire(at: readyAt) }
        do { try read() } catch {
            peer.log(.debug, "dropped a channel of \(peer.label): \(error)")
            return close(.protocolError)
        }
        guard !isBusy else { return }
        claim.bytes = listBytes
        guard !isAwaitingAnswer else { return }
        if !offers.isEmpty { return askForRecords() }
        if !holdings.isEmpty { return askForOffers() }
        endTurn()
        if hasHadSummary, postponed.isEmpty, hasCompared || !needsComparison { onCaughtUp.take()?() }
        guard turn == .none, needsComparison else { return }
        turn = .awaited
        intake.awaitTurn(for: self)
    }

    private var listBytes: Int { 64 * (offers.count + postponed.count) + 192 * holdings.count }

    // MARK: Reading

    private func read() throws(ProtocolViolation) {
        try heldBack.take().map(handle)
        var parcels: [ValueMessage.Parcel] = []
        var bytes = 0
        while bytes < Self.bytesPerBatch,
            let (message, count) = try ValueMessage.takeWithSize(from: channel)
        {
            if case .records(let parcel) = message {
                parcels.append(parcel)
                bytes += count
            } else if parcels.isEmpty {
                try handle(message)
            } else {
                heldBack = message
                break
            }
        }
        guard !parcels.isEmpty else { return }
        // Each record is there as it came and as it is read.
        claim.bytes = listBytes + 3 * bytes
        store(parcels)
    }

    private func handle(_ message: ValueMessage) throws(ProtocolViolation) {
        switch message {
        case .summary(let digest):
            summary = digest
            hasHadSummary = true
        case .holdings(let new):
            guard holdings.count + new.count <= 2 * scope.lasting.limits.writers else {
                throw ProtocolViolation("it lists too many writers")
            }
            for holding in new { holdings.append(holding) }
        case .offers(let new) where offers.count + postponed.count + new.count > Self.maxOffers:
            mustCompare = true
            waste.spend(Self.wastePerSecond / 10, now: loop.now)
        case .offers(let new): for offer in new { offers.append(offer) }
        case .done: endRequest()
        case .neighbours(let added, let removed):
            neighbours.subtract(removed)
            neighbours.formUnion(added.prefix(Neighbours.maxCount - neighbours.count))
            if !removed.isEmpty { onNeighboursLeft?(removed) }
        default: throw ProtocolViolation("it asks for values on the channel by which it gives them")
        }
    }

    private func store(_ parcels: [ValueMessage.Parcel]) {
        let named = parcels.map { (writer: $0.writer, parcel: $0) }
        let taken = named.filter { scope.takes($0.writer, from: peer) }
        waste.spend(named.count - taken.count, now: loop.now)
        isBusy = true
        intake.check(taken) { [self] result in
            guard let (checked, forged) = result else { return finishJob(hasFailed: true) }
            if forged > 0 {
                peer.log(.warning, "dropped values from \(peer.label) that their writer did not sign")
            }
            waste.spend(forged * Self.forgeryWaste, now: loop.now)
            guard isOpen, !checked.isEmpty else { return finishJob(hasFailed: false) }
            scope.lasting.take(checked, from: peer) { [self] useless in
                waste.spend(useless ?? 0, now: loop.now)
                finishJob(hasFailed: useless == nil)
            }
        }
    }

    /// What a failed job dropped is fetched again after a while.
    private func finishJob(hasFailed: Bool) {
        isBusy = false
        lastProgress = loop.now
        if hasFailed {
            mustCompare = true
            pausedUntil = loop.now + Self.retryDelay
        }
        advance()
    }

    // MARK: Asking

    private func request(_ message: ValueMessage) {
        isAwaitingAnswer = true
        lastProgress = loop.now
        channel.window = Self.bytesPerBatch
        channel.write(message)
    }

    private func endRequest() {
        isAwaitingAnswer = false
        intake.release(asked, of: self)
        asked = []
    }

    private func endTurn() {
        guard turn == .held else { return }
        turn = .none
        intake.endTurn(of: self)
    }

    private func askForOffers() {
        var step: [(id: PeerID, known: ValueWriter?)] = []
        var records = 0
        while records < Self.recordsPerComparison, step.count < 64, let holding = holdings.popFirst() {
            let known = scope.lasting.writers[holding.writer]
            guard known?.digest != holding.digest, scope.takes(holding.writer, from: peer) else { continue }
            step.append((holding.writer, known))
            records += max(holding.count, known.map { $0.setCount + $0.unsetCount } ?? 0)
        }
        look { [step] table throws(StoreError) in
            try step.map { id, known throws(StoreError) in
                let entries = try known.map(table.entries) ?? []
                let buckets = Scope.buckets(of: entries, count: min(entries.count / 4 + 1, 256))
                return ValueMessage.Comparison(writer: id, buckets: buckets)
            }
        } then: { [self] comparisons in
            if !comparisons.isEmpty { request(.compareRecords(comparisons)) }
        }
    }

    private func askForRecords() {
        var step: [(offer: ValueMessage.Offer, known: ValueWriter?)] = []
        while step.count < Self.recordsPerRequest, let offer = offers.popFirst() {
            if scope.takes(offer.writer, from: peer) {
                step.append((offer, scope.lasting.writers[offer.writer]))
            }
        }
        look { [step] table throws(StoreError) in
            var checkpoints = Checkpoints()
            var news: [ValueMessage.Offer] = []
            for (offer, known) in step {
                // Its first records may have been stored since the loop looked.
                let writer = try known == nil ? table.writer(offer.writer) : known
                if let writer, try !checkpoints.isNews(offer, of: writer, in: table) { continue }
                news.append(offer)
            }
            return news
        } then: { [self] news in
            for offer in news {
                if intake.reserve(offer, for: self) { asked.append(offer) } else { postponed.append(offer) }
            }
            if !asked.isEmpty { request(.want(asked)) }
            if !postponed.isEmpty { postponement.fire(noLaterThan: loop.now + Intake.maxSilence / 2) }
        }
    }

    private func reconsiderPostponed() {
        for offer in postponed { offers.append(offer) }
        postponed = []
        advance()
    }

    private func look<Found: Sendable>(
        _ job: @escaping @Sendable (ValueTable) throws(StoreError) -> Found,
        then ask: @escaping (Found) -> Void
    ) {
        isBusy = true
        scope.lasting.read(job) { [self] result in
            if isOpen, case .success(let found) = result { ask(found) }
            finishJob(hasFailed: result.failure != nil)
        }
    }
}
