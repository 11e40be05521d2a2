import ControlProtocol
import Linux
import Model

/// Waits for a world to recover from its faults, and then reads every inbox and receive directory.
struct Audit {
    private static let recoveryTime = Duration.seconds(600)

    let world: World

    func run() {
        let deadline = world.scheduler.now + Self.recoveryTime
        while let problem = unfinishedBusiness() {
            if world.scheduler.now > deadline {
                Verdict.broke(.nobodyStalls, "long after the last fault, \(problem)")
            }
            world.scheduler.run(for: .seconds(5))
        }
        world.stranger?.crash(downFor: .seconds(3600))
        // Gives a file that is committed, but was held up by its disk, the time to take its place.
        world.scheduler.run(for: .seconds(65))
        for machine in world.members { read(machine) }
        world.ledger.settle()
        world.shares.settle(in: world)
        if let problem = disagreement() { Verdict.broke(.successIsTrue, problem) }
        world.values.settle(values(of: world.members[0]).filter { !$0.isHeld }, among: world.members)
    }

    private func unfinishedBusiness() -> String? {
        if let machine = world.members.first(where: { !$0.isUp }) { return "\(machine.name) does not run" }
        if let machine = world.members.first(where: \.isBusy) {
            return "a call on \(machine.name) has no answer"
        }
        for machine in world.members {
            guard let status = ask(machine, Methods.daemonStatus),
                let peers = ask(machine, Methods.peerList)?.peers
            else {
                return "\(machine.name) does not answer"
            }
            if status.outbox.bytes + status.outbox.files > 0 { return "\(machine.name) still has a queue" }
            for other in world.members where other !== machine {
                guard peers.contains(where: { $0.id == other.id && $0.state == .connected }) else {
                    return "\(machine.name) has no session with \(other.name)"
                }
            }
        }
        return disagreement() ?? disagreementOnFleet()
    }

    private func disagreementOnFleet() -> String? {
        guard world.regime == .fleet else { return nil }
        return world.fleet.problem(
            with: world.members.map {
                (ask($0, Methods.fleetList)?.members ?? [], ask($0, Methods.fleetRules)?.rules ?? "")
            },
            mayHaveLostRemovals: world.hasRestores)
    }

    private func values(of machine: Machine) -> [ValueSummary] {
        guard let page = ask(machine, Methods.valueList), !page.hasMore else {
            Verdict.fail("\(machine.name) does not list its values")
        }
        return page.values
    }

    private func disagreement() -> String? {
        let held = Set(world.members.map { "\($0.id.short) \($0.incarnation)" })
        var first: Set<String>?
        for machine in world.members {
            let all = values(of: machine)
            guard Set(all.filter(\.isHeld).map { "\($0.from.short) \($0.body.escaped)" }) == held else {
                return "\(machine.name) does not have the values that are held"
            }
            let lasting = Set(
                all.filter { !$0.isHeld }.map {
                    "\($0.from.short) \($0.key) \($0.version) \($0.body.escaped)"
                })
            guard lasting == first ?? lasting else {
                return "\(machine.name) disagrees about \(lasting.symmetricDifference(first ?? []).sorted())"
            }
            first = lasting
        }
        return nil
    }

    private func read(_ machine: Machine) {
        var announced: Set<String> = []
        var after: Int? = 0
        while let start = after {
            let page = inboxPage(of: machine, after: start)
            after = page.next
            for message in page.messages {
                guard let file = message.file else {
                    world.ledger.noteArrival(of: message, at: machine)
                    continue
                }
                let path = String(decoding: file.path, as: UTF8.self)
                guard let content = try? Files.read(path, limit: 1 << 20) else {
                    Verdict.broke(.successIsTrue, "\(path) is announced, and missing")
                }
                announced.insert(path)
                Tally.count(.filesArrived)
                world.ledger.noteArrival(
                    of: content, from: message.from, isTrusted: message.trusted, at: machine)
            }
        }
        for path in visibleFiles(in: machine.disk.path + "/received") where !announced.contains(path) {
            Verdict.broke(.successIsTrue, "\(machine.name) shows \(path), which has no message")
        }
    }

    // Swift 6.0's optimiser crashes if this is part of its caller.
    @inline(never)
    private func inboxPage(of machine: Machine, after start: Int) -> (messages: [ReceivedMessage], next: Int?)
    {
        let page = ask(machine, Methods.messageList) { $0.after = start }
        if page == nil { Verdict.fail("\(machine.name) lists no inbox") }
        return (page?.messages ?? [], page?.hasMore == true ? page?.next : nil)
    }

    private func visibleFiles(in directory: String) -> [String] {
        let names = ((try? Files.names(in: directory)) ?? []).filter { !$0.hasPrefix(".") }
        return names.map { directory + "/" + $0 }.flatMap { path in
            (try? Files.status(of: path))?.isDirectory == true ? visibleFiles(in: path) : [path]
        }
    }

    private func ask<Parameters, Reply>(
        _ machine: Machine, _ method: Method<Parameters, Reply>, _ fill: (inout Parameters) -> Void = { _ in }
    ) -> Reply? {
        var result: Result<Reply, CallFailure>?
        machine.connect()?.call(method, fill) { result = $0 }
        world.scheduler.run(for: .seconds(30)) { result != nil }
        return try? result?.get()
    }
}
