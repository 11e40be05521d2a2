import Model

/// One seed's run: a storm, then calm until the mesh converges, then proof that it works and stays so.
///
/// It owns everything in the run, and the parts refer to it and to each other unowned.
final class World {
    enum Check {
        case onceInOrder, truthfulReport, streamIntact, oneSession, bounded, protocolKept, converges, noSpin
    }

    static let maxMachines = 7
    /// A stale record lasts 120 s, and browsing pauses for about as long as it has run.
    private static let secondsToConverge = 300
    /// Longer than a heartbeat's pause.
    private static let secondsToStay = 16
    private static let maxEvents = 300_000

    let dice: Dice
    let setup: Setup
    let ids: [PeerID]
    let scheduler = Scheduler()
    private(set) lazy var network = Network(world: self)
    private(set) lazy var ledger = Ledger(world: self)
    private(set) lazy var referee = Referee(world: self)
    var machines: [Machine] = []
    /// Every daemon that there has been.
    var runs: [Daemon] = []
    var streams: [Stream] = []
    var tally = Tally()
    /// The first check that failed.
    private(set) var failure: String?

    private let trace: ((String) -> Void)?

    init(seed: UInt64, trace: ((String) -> Void)? = nil) {
        let dice = Dice(seed: seed)
        (self.dice, setup, self.trace) = (dice, Setup(dice: dice), trace)
        ids = (0..<setup.nodeCount).compactMap { _ in
            PeerID(bytes: (0..<PeerID.byteCount).map { _ in UInt8(truncatingIfNeeded: dice.bits()) })
        }
    }

    var calm: Instant { .zero + .milliseconds(setup.stormMilliseconds) }
    var isStormy: Bool { scheduler.now < calm }
    /// Those of the daemons that are running.
    var contacts: [Contact] { machines.flatMap { $0.daemon?.contacts ?? [] } }

    func log(_ line: @autoclosure () -> String) { trace?("\(scheduler.now.microseconds) \(line())") }

    func fail(_ check: Check, _ detail: String) {
        log("FAILED \(check): \(detail)")
        failure = failure ?? "\(check): \(detail), at \(scheduler.now.microseconds) µs"
    }

    func restoreWeather() {
        network.lossPercent = isStormy ? setup.lossPercent : 0
        network.maxDelayMilliseconds = setup.maxDelayMilliseconds
    }

    func run() {
        log("\(setup)")
        restoreWeather()
        machines = ids.indices.map { Machine(number: $0, identity: $0, world: self) }
        for machine in machines { scheduler.after(dice.milliseconds(0, 500), machine.boot) }
        let storm = Storm(world: self)
        storm.plan()
        withExtendedLifetime(storm) { while failure == nil, scheduler.now <= calm { passSecond() } }
        restoreWeather()

        converge()
        tally.slowestSeconds = Int((scheduler.now - calm).components.seconds)
        proveStable()
        guard failure == nil else { return }
        ledger.close()
        tally.count(.converged)
    }

    private func converge() {
        while failure == nil, let obstacle = referee.obstacle {
            if scheduler.now > calm + .seconds(Self.secondsToConverge) { fail(.converges, obstacle) }
            passSecond()
        }
    }

    /// Every daemon sends to every other, and no link changes.
    private func proveStable() {
        guard failure == nil else { return }
        let activations = referee.activations
        let letters = contacts.map { contact in
            let letter = ledger.write(dice.pick(.stored, .live), bytes: 8, to: contact)
            contact.sending.send([letter], timeout: .seconds(5))
            return letter
        }
        for _ in 0..<Self.secondsToStay { passSecond() }
        if let letter = letters.first(where: { $0.outcome != .delivered }) {
            fail(.converges, "\(letter) fails with no fault")
        }
        if referee.activations != activations { fail(.converges, "a link is replaced with no fault") }
        converge()
    }

    private func passSecond() {
        var hasPassed = false
        scheduler.after(.seconds(1)) { hasPassed = true }
        while !hasPassed, failure == nil {
            scheduler.runNext()
            if scheduler.eventCount > Self.maxEvents { fail(.noSpin, "over \(Self.maxEvents) events") }
        }
        network.keepAlive()
    }
}
