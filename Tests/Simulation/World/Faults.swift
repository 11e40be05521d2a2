import Model

/// What goes wrong in a world. Each fault ends by itself.
final class Faults {
    static let backTo1970 = Duration.seconds(-1_749_000_000)

    private let world: World
    private var scheduler: Scheduler { world.scheduler }
    private var unfinished = 0

    init(world: World) { self.world = world }

    var haveEnded: Bool { unfinished == 0 }

    func strike(_ traffic: Traffic) {
        let machine = scheduler.pick(world.victims)
        let others = world.machines.filter { $0 !== machine }
        let paths = (scheduler.chance(0.5) ? others : [scheduler.pick(others)]).map {
            world.subnet.path(machine.index, $0.index)
        }
        let pause = scheduler.seconds(0.05...30)
        switch scheduler.number(-3...(world.isMild ? 3 : 15)) {
        case -3:
            let muted = Set(world.machines.map(\.index).filter { _ in scheduler.chance(0.6) })
            for path in paths { path.mutedHosts = muted }
            last(.blockedDatagrams, on: machine, for: pause) { for path in paths { path.mutedHosts = [] } }
        case -2, -1: stallStreams(on: paths, of: machine, traffic: traffic)
        case 0:
            last(.resets, on: machine, for: .zero)
            for carrier in machine.network?.carriers ?? [] where carrier.isOpen { carrier.reset() }
        case 1:
            degrade(paths, of: machine)
            if scheduler.chance(0.5) { converse(with: machine, traffic: traffic) }
        case 2:
            last(.newAddresses, on: machine, for: .zero)
            machine.changeAddress()
        case 3, 4: cut(paths, of: machine, for: scheduler.seconds(world.isMild ? 0.1...8 : 0.1...90))
        case 5:
            last(.crashes, on: machine, for: pause)
            machine.crash(downFor: pause, losesPower: scheduler.chance(0.5))
        case 6:
            last(.restarts, on: machine, for: pause)
            machine.restart(downFor: pause)
        case 7:
            last(.sleeps, on: machine, for: pause)
            if scheduler.chance(0.5) {
                machine.sleep(for: pause)
            } else {
                machine.freeze(for: min(pause, .seconds(15)))
            }
        case 8:
            last(.clockJumps, on: machine, for: .zero)
            world.ledger.areClocksTrue = false
            machine.dateError = scheduler.pick(
                [Self.backTo1970] + [-86400, -5, 5, 86400, 300_000_000].map(Duration.seconds))
        case 9:
            if scheduler.chance(0.6) { machine.disk.isFull = true } else { machine.disk.isSlow = true }
            last(.fullOrSlowDisks, on: machine, for: pause, end: machine.disk.mend)
        case 10...13: armDisk(of: machine)
        case 14:
            for path in paths { path.losesLargeWrites = true }
            last(.blackHoles, on: machine, for: .seconds(scheduler.pick([10, 60, 400]))) {
                for path in paths { path.losesLargeWrites = false }
            }
        default:
            let count = scheduler.number(2...14)
            if scheduler.chance(0.7) { cut(paths, of: machine, for: .seconds(count)) }
            restartOften(machine, count: count, traffic: traffic)
        }
    }

    /// The restored machine is often cut off at first, so that it writes before it has heard what it lost.
    func backUpAndRestore(_ machine: Machine, within duration: Duration) {
        let times = [0, 1].map { _ in duration * scheduler.number(0...90) / 100 }.sorted()
        let paths = world.machines.filter { $0 !== machine }.map {
            world.subnet.path(machine.index, $0.index)
        }
        unfinished += 1
        stop(machine, after: times[0]) { [self] in
            machine.disk.backUp()
            world.values.noteBackup(of: machine)
            stop(machine, after: times[1] - times[0]) { [self] in
                machine.disk.fetchBackup()
                machine.isFromBackup = true
                world.values.noteRestore(of: machine)
                last(.restores, on: machine, for: .seconds(1))
                if scheduler.chance(0.7) { cut(paths, of: machine, for: scheduler.seconds(1...30)) }
                unfinished -= 1
            }
        }
    }

    /// Ends the daemon as soon as it runs, and does `work` while it is down.
    private func stop(_ machine: Machine, after delay: Duration, work: @escaping () -> Void) {
        world.users.post(after: delay) { [self] in
            guard machine.isUp else { return stop(machine, after: .milliseconds(500), work: work) }
            machine.crash(downFor: .milliseconds(200))
            work()
        }
    }

    private func last(
        _ event: Tally.Event, on machine: Machine, for duration: Duration, end: @escaping () -> Void = {}
    ) {
        Verdict.trace("FAULT on \(machine.name): \(event), for \(duration)")
        Tally.count(event)
        unfinished += 1
        world.users.post(after: duration) { [self] in
            end()
            unfinished -= 1
        }
    }

    private func degrade(_ paths: [Subnet.Path], of machine: Machine) {
        for path in paths {
            path.loss = Double(scheduler.number(1...30)) / 100
            path.delay = scheduler.seconds(0.002...0.2)
        }
        last(.badLinks, on: machine, for: scheduler.seconds(1...20)) {
            for path in paths {
                path.loss = 0
                path.delay = .milliseconds(1)
            }
        }
    }

    /// Only copies pass meanwhile. A long stall costs the link, and the session goes on over a new one.
    private func stallStreams(on paths: [Subnet.Path], of machine: Machine, traffic: Traffic) {
        for path in paths { path.streamStalls += 1 }
        last(.stalledStreams, on: machine, for: scheduler.seconds(0.2...8)) {
            for path in paths { path.streamStalls -= 1 }
        }
        if scheduler.chance(0.7) { degrade(paths, of: machine) }
        converse(with: machine, traffic: traffic)
    }

    private func converse(with machine: Machine, traffic: Traffic) {
        guard !world.hasRestores else { return }
        let other = scheduler.pick(world.members.filter { $0 !== machine })
        last(.conversations, on: machine, for: Traffic.seriesTime)
        traffic.sendSeries(from: machine, to: other)
        traffic.sendSeries(from: other, to: machine)
    }

    /// A backlog moves when a partition ends, so that is a good moment for another fault.
    private func cut(_ paths: [Subnet.Path], of machine: Machine, for duration: Duration) {
        for path in paths { path.cuts += 1 }
        last(.partitions, on: machine, for: duration) { [self] in
            for path in paths { path.cuts -= 1 }
            if !world.isMild, scheduler.chance(0.5) { armDisk(of: scheduler.pick(world.victims)) }
        }
    }

    private func armDisk(of machine: Machine) {
        let fault = scheduler.pick(VirtualDisk.Fault.allCases)
        machine.disk.armed = (
            fault, skipped: scheduler.number(0...scheduler.pick([4, 20, 80])),
            count: scheduler.pick([1, 1, 3, 30])
        )
        last(.armedDisks, on: machine, for: .seconds(20))
    }

    /// As a board with a bad supply does, with a script that queues a report at each boot.
    private func restartOften(_ machine: Machine, count: Int, traffic: Traffic) {
        let recipients = world.members.filter { $0 !== machine }
        for round in 0..<count {
            world.users.post(after: .milliseconds(800) * round) {
                if !self.world.hasRestores { traffic.queueMessage(from: machine, to: recipients) }
            }
            world.users.post(after: .milliseconds(800) * round + .milliseconds(300)) {
                machine.crash(downFor: .milliseconds(100))
            }
        }
        last(.crashLoops, on: machine, for: .seconds(count))
    }
}
