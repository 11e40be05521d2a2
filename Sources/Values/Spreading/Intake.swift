import Model
import Replication
import Runtime

/// What the takers share: the worker that checks signatures, and the turns by which they keep from fetching
/// the same records from several peers.
final class Intake {
    /// A peer that has said nothing for this long holds no other up.
    static let maxSilence = Duration.seconds(1)
    /// Nor does one that is merely slow, after this long.
    private static let longestHold = Duration.seconds(10)
    private static let maxComparing = 4

    private let loop: any EventLoop
    private var checker: (any Worker<RecordChecker>)?
    private let fetchesOnce: Bool
    private var comparing: [(taker: Taker, start: Instant)] = []
    private var waiting: [Taker] = []
    private var lastStart = Instant.zero
    private var asked: [ValueMessage.Offer: (by: Taker, at: Instant)] = [:]
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.grantTurns() }
    private lazy var timer = Timer(on: loop) { [weak self] in self?.grantTurns() }

    /// Unless it `fetchesOnce`, every peer that offers a record is asked for it, so that
    /// none can hold one back.
    init(loop: any EventLoop, fetchesOnce: Bool) {
        self.loop = loop
        self.fetchesOnce = fetchesOnce
    }

    /// `completion` gets nil if the worker cannot be started.
    func check(
        _ parcels: [(writer: PeerID, parcel: ValueMessage.Parcel)],
        completion: @escaping ((parcels: [CheckedParcel], forged: Int)?) -> Void
    ) {
        if checker == nil { checker = try? loop.makeWorker(state: RecordChecker()) }
        guard let checker else { return loop.afterThisEvent { completion(nil) } }
        checker.run({ $0.check(parcels) }, completion: completion)
    }

    // MARK: Comparing

    /// Peers are compared with one after another, since the first usually brings all that the others have.
    func awaitTurn(for taker: Taker) {
        waiting.append(taker)
        task.schedule()
    }

    func endTurn(of taker: Taker) {
        comparing.removeAll { $0.taker === taker }
        task.schedule()
    }

    func stopWaiting(for taker: Taker) { waiting.removeAll { $0 === taker } }

    private func grantTurns() {
        let now = loop.now
        while !waiting.isEmpty {
            let moving = comparing.count { $0.taker.isMoving(now: now) && now - $0.start < Self.longestHold }
            guard moving == 0 || (moving < Self.maxComparing && now - lastStart >= Self.maxSilence) else {
                return timer.fire(noLaterThan: now + Self.maxSilence / 4)
            }
            let taker = waiting.removeFirst()
            guard taker.takeTurn() else { continue }
            comparing.append((taker, now))
            lastStart = now
        }
    }

    // MARK: Asking

    /// False if another peer has been asked for that record, and is likely to bring it.
    func reserve(_ offer: ValueMessage.Offer, for taker: Taker) -> Bool {
        guard fetchesOnce else { return true }
        let now = loop.now
        if let (other, time) = asked[offer], other.isMoving(now: now), now - time < Self.longestHold {
            return false
        }
        asked[offer] = (taker, now)
        return true
    }

    func release(_ offers: [ValueMessage.Offer], of taker: Taker) {
        for offer in offers where asked[offer]?.by === taker { asked[offer] = nil }
    }
}
