import ControlProtocol
import Model
import Settings

/// One seed's mesh: it is set up, used under faults, left to recover, and then audited.
final class World {
    /// How the members come to trust each other, and what a stranger may do.
    enum Regime: CaseIterable { case meshKey, fleet, pairedAndOpen, pairedAndAsking }

    private static let names = ["alice", "bob", "carol", "dave"]

    let scheduler: Scheduler
    let subnet: Subnet
    let users: VirtualLoop
    let regime: Regime
    /// Only links suffer, and never for as long as a session waits, so nothing may fail.
    let isMild: Bool
    /// Machines are restored from backups. That loses messages, so only values are used.
    let hasRestores: Bool
    let ledger: Ledger
    let values = ValueBook()
    let fleet = FleetBook()
    let shares = ShareBook()
    private(set) var members: [Machine] = []
    /// Trusted by nobody. It takes the name of a member.
    private(set) var stranger: Machine?
    /// The members that faults may strike. The others must not notice.
    private(set) var victims: [Machine] = []

    private let hasRelay: Bool
    private var residents: [Residents] = []

    init(seed: UInt64, directory: String) throws {
        let scheduler = Scheduler(seed: seed)
        self.scheduler = scheduler
        subnet = Subnet(scheduler: scheduler)
        users = VirtualLoop(scheduler: scheduler)
        ledger = Ledger(scheduler: scheduler)
        regime = scheduler.pick(Regime.allCases)
        isMild = scheduler.chance(0.2)
        hasRestores = !isMild && scheduler.chance(0.25)
        hasRelay = scheduler.chance(0.3)

        var settings = Settings.standard
        settings.linkTimeout = .seconds(scheduler.number(3...6))
        settings.grace = .seconds(isMild ? 60 : scheduler.pick([2, 10, 60]))
        settings.chosenAdmit = regime == .pairedAndAsking ? .ask : nil
        var memberSettings = settings
        memberSettings.groups = [try Label("fleet")]
        if regime == .meshKey {
            memberSettings.meshKeys = [MeshKey(bytes: (0..<32).map { _ in UInt8(scheduler.number(0...255)) })]
        }
        for index in 0..<scheduler.number(3...4) {
            memberSettings.name = try DisplayName(Self.names[index])
            memberSettings.relays = hasRelay && index == 0
            members.append(
                try Machine(
                    index: index, settings: memberSettings, directory: directory, subnet: subnet, users: users
                ))
        }
        if scheduler.chance(0.3) {
            settings.name = scheduler.pick(members).settings.name
            stranger = try Machine(
                index: members.count, settings: settings, directory: directory, subnet: subnet, users: users)
        }
        for member in members where !hasRestores { member.valueLimits.unsetPerWriter = 1 }
        for member in members where hasRestores && scheduler.chance(0.5) {
            member.dateError = Faults.backTo1970
        }
        ledger.isMember = { [count = members.count] in $0.index < count }
        ledger.areGuestsWelcome = regime == .pairedAndOpen
        victims = scheduler.chance(0.5) ? members : [scheduler.pick(members)]
    }

    var machines: [Machine] { members + (stranger.map { [$0] } ?? []) }

    /// Starts the members, and has them meet.
    func setUp() {
        Verdict.trace(
            "\(members.count) members, \(regime), mild: \(isMild), relay: \(hasRelay), victims: \(victims.map(\.name))"
        )
        residents = machines.map { Residents(on: $0, world: self) }
        for member in members { member.start() }
        introduceMembers()
    }

    func run() {
        if hasRelay {
            subnet.path(1, 2).cuts += 1
            if !victims.contains(where: { $0 === members[1] }) { victims.append(members[1]) }
        }
        stranger?.start()

        let faults = Faults(world: self)
        let traffic = Traffic(world: self)
        let duration = scheduler.seconds(5...60)
        for _ in 0..<scheduler.number(1...12) {
            users.post(after: duration * scheduler.number(0...100) / 100) { faults.strike(traffic) }
        }
        for _ in 0..<(hasRestores ? 0 : scheduler.number(5...40)) {
            users.post(after: duration * scheduler.number(0...100) / 100, traffic.act)
        }
        for _ in 0..<scheduler.number(hasRestores ? 20...60 : 0...20) {
            users.post(after: duration * scheduler.number(0...100) / 100, traffic.writeValue)
        }
        for _ in 0..<(regime == .fleet ? scheduler.number(1...20) : 0) {
            users.post(after: duration * scheduler.number(0...100) / 100) { [self] in fleet.change(in: self) }
        }
        for _ in 0..<(!hasRestores && scheduler.chance(0.4) ? scheduler.number(2...12) : 0) {
            users.post(after: duration * scheduler.number(0...100) / 100) { [self] in shares.act(in: self) }
        }
        for victim in victims where hasRestores && scheduler.chance(0.7) {
            faults.backUpAndRestore(victim, within: duration)
        }
        scheduler.run(for: duration + .milliseconds(1))
        scheduler.run(for: .seconds(600)) { faults.haveEnded }
        for machine in machines { machine.disk.mend() }

        Audit(world: self).run()
    }

    /// Makes each of `count` calls end, with no faults.
    func complete(
        _ what: String, count: Int, within limit: Duration = .seconds(60),
        start: (_ done: @escaping () -> Void) -> Void
    ) {
        var remaining = count
        start { remaining -= 1 }
        if !scheduler.run(for: limit, until: { remaining == 0 }) { Verdict.fail("\(what) does not end") }
    }

    private func introduceMembers() {
        if regime == .fleet { fleet.found(in: self) }
        for one in members {
            for other in members[(one.index + 1)...] {
                if regime != .meshKey, regime != .fleet { pair(one, other) }
                complete("meeting", count: 2) { done in
                    for (asker, asked) in [(one, other), (other, one)] {
                        asker.connect()?.call(Methods.peerPing, { $0.peer = asked.name }) { result in
                            _ = Verdict.require(result.get)
                            done()
                        }
                    }
                }
            }
        }
        // Lets the pinned names reach the disks.
        scheduler.run(for: .seconds(2))
    }

    private func pair(_ one: Machine, _ other: Machine) {
        var codes: Set<String> = []
        complete("pairing", count: 2) { done in
            for (asker, asked) in [(one, other), (other, one)] {
                let client = asker.connect()
                client?.call(Methods.pairStart, { $0.peer = asked.name }) { result in
                    let reply = Verdict.require(result.get)
                    codes.insert(reply.code)
                    if reply.peer != asked.id || codes.count > 1 {
                        Verdict.broke(.peerIsItsKey, "a pairing shows the codes \(codes)")
                    }
                    client?.call(Methods.pairConfirm) {
                        $0.peer = reply.peer
                        $0.isMatch = true
                    } completion: { result in
                        _ = Verdict.require(result.get)
                        done()
                    }
                }
            }
        }
        Tally.count(.pairings)
    }
}
