import Model

/// Plans a run's faults and traffic. Every fault is over by the end of the storm.
final class Storm {
    private static let faults: [Tally.Event] = [
        .badWeather, .partition, .oneWayLink, .linkReset, .linkReset, .secondLink, .crash, .powerCut,
        .restart,
        .freeze, .sleep, .clockJump, .clone,
    ]

    private unowned let world: World
    private let dice: Dice

    init(world: World) { (self.world, dice) = (world, world.dice) }

    func plan() {
        let length = world.setup.stormMilliseconds
        for _ in 0..<dice.number(2, 5) {
            world.scheduler.after(dice.milliseconds(0, length)) { [unowned self] in
                if let contact = dice.pick(from: world.contacts) { talk(to: contact) }
            }
        }
        // Faults come in bunches, and just after traffic, since it is their overlaps that find bugs.
        for _ in 0..<dice.number(2, 4) {
            world.scheduler.after(dice.milliseconds(0, length - 5000)) { [unowned self] in
                guard let contact = dice.pick(from: world.contacts) else { return }
                for _ in 0..<dice.number(1, 3) {
                    let spread = dice.pick(10, 100, 4000)
                    let start = dice.milliseconds(0, spread)
                    world.scheduler.after(start) { [unowned self] in talk(to: contact) }
                    let lag = dice.milliseconds(0, min(800, 4 * world.network.maxDelayMilliseconds + 10))
                    world.scheduler.after(start + lag) { [unowned self] in strike(near: contact) }
                }
            }
        }
    }

    private func talk(to contact: Contact) {
        contact.daemon.handle { [unowned self] in
            if dice.chance(30), let multiplexer = contact.session.multiplexer {
                let bytes = dice.chance(5) ? world.setup.largestBytes : dice.number(1, world.setup.usualBytes)
                let stream = Stream(number: world.streams.count, bytes: bytes, world: world)
                world.streams.append(stream)
                stream.write(to: multiplexer, at: contact)
            }
            for _ in 0..<dice.number(1, 2) {
                let kind = dice.pick(Letter.Kind.stored, .live, .queued)
                let letters = (0..<dice.number(1, 6)).map { _ in
                    world.ledger.write(
                        kind, bytes: dice.number(0, dice.chance(8) ? world.setup.usualBytes : 40),
                        topic: dice.chance(20) ? (try? Topic("other")) ?? .none : .none, to: contact)
                }
                contact.sending.send(
                    letters, timeout: dice.milliseconds(1, dice.pick(50, 3000, 30_000, 30_000)))
            }
        }
    }

    private func strike(near contact: Contact) {
        var (victim, other) = (contact.daemon.machine, world.machines[contact.identity])
        if dice.chance(50) { swap(&victim, &other) }
        guard let fault = dice.pick(from: Self.faults), let mend = begin(fault, victim, other) else { return }
        let end = min(world.scheduler.now + dice.milliseconds(0, dice.pick(300, 5000, 40_000)), world.calm)
        world.tally.count(fault)
        world.log("FAULT \(fault) at m\(victim.number), near m\(other.number), until \(end - .zero)")
        world.scheduler.at(end, mend)
    }

    /// Returns what ends the fault, or nil if it cannot happen now.
    private func begin(_ fault: Tally.Event, _ victim: Machine, _ other: Machine) -> (() -> Void)? {
        let network = world.network
        switch fault {
        case .badWeather:
            (network.lossPercent, network.maxDelayMilliseconds) = (
                dice.pick(10, 50), dice.pick(20, 300, 1500)
            )
            return { [unowned world] in world.restoreWeather() }
        case .partition:
            let side = world.machines.filter { $0 === victim || ($0 !== other && dice.chance(50)) }
            let rest = world.machines.filter { machine in !side.contains { $0 === machine } }
            return block(side.flatMap { near in rest.flatMap { [(near, $0), ($0, near)] } })
        case .oneWayLink: return block([(victim, other)])
        case .linkReset:
            let sockets = network.openSockets.filter { $0.machine === victim && $0.other?.machine === other }
            for socket in sockets { socket.reset() }
            return sockets.isEmpty ? nil : {}
        case .clone: return clone(victim)
        default:
            guard !victim.isAfflicted, let daemon = victim.daemon,
                let mend = afflict(daemon, with: fault, other: other)
            else { return nil }
            victim.isAfflicted = true
            return {
                victim.isAfflicted = false
                mend()
            }
        }
    }

    private func afflict(_ daemon: Daemon, with fault: Tally.Event, other: Machine) -> (() -> Void)? {
        let machine = daemon.machine
        // A clone is never brought back, since it may have been retired meanwhile.
        guard machine.number == machine.identity else { return nil }
        switch fault {
        case .secondLink:
            let dialler = daemon.contacts.first { $0.identity == other.identity }?.dialler
            let endpoint = Endpoint(address: other.address(.v4), port: Daemon.port)
            for _ in 0..<dice.pick(1, 2, 6) { dialler?.dial(endpoint) }
            return {}
        case .crash, .restart:
            if fault == .restart { daemon.leave(.stopping) }
            machine.killDaemon()
            return machine.startDaemon
        case .powerCut:
            machine.isPowered = false
            machine.killDaemon()
            return machine.boot
        case .freeze:
            daemon.freeze()
            return daemon.thaw
        case .sleep:
            if dice.chance(50) { daemon.leave(.sleeping) }
            daemon.freeze()
            world.scheduler.after(.milliseconds(5)) { if daemon.isFrozen { machine.isPowered = false } }
            return {
                machine.isPowered = true
                daemon.thaw()
                daemon.wake()
            }
        case .clockJump:
            machine.clockLead += dice.milliseconds(500, dice.pick(5000, 200_000, 10_000_000))
            if dice.chance(50) { daemon.wake() }
            daemon.runTimers()
            return {}
        default: preconditionFailure("\(fault) is no fault of a machine")
        }
    }

    private func block(_ directions: [(Machine, Machine)]) -> () -> Void {
        let network = world.network
        for (from, to) in directions { network.block(from: from, to: to, true) }
        return { for (from, to) in directions { network.block(from: from, to: to, false) } }
    }

    private func clone(_ original: Machine) -> (() -> Void)? {
        guard world.machines.count < World.maxMachines else { return nil }
        let clone = Machine(number: world.machines.count, identity: original.identity, world: world)
        clone.disk.addresses = original.disk.addresses
        world.machines.append(clone)
        clone.boot()
        if let contact = dice.pick(from: clone.daemon?.contacts ?? []) { talk(to: contact) }
        let saysGoodbye = dice.chance(50)
        return {
            if saysGoodbye { clone.daemon?.leave(.stopping) } else { clone.isPowered = false }
            clone.killDaemon()
        }
    }
}
