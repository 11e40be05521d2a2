import Mesh
import Model
import Runtime
import Session
import Store

/// The one send path. It finds each group's recipients once, and gives each lane its messages in bursts.
package final class SendService {
    /// A group, and those of its recipients that have just been found.
    private struct Target {
        let group: SendGroup
        var recipients: [(place: Int, peer: Peer)]
    }

    private struct LaneKey: Hashable {
        let peer: PeerID
        let delivery: Delivery
        let client: Int
    }

    private static let overheadBytes = 1024

    /// Messages sent since the daemon started, counted once for each recipient.
    package private(set) var outcomeCounts: [SendStatus: Int] = [:]

    private let loop: any EventLoop
    private let addressing: Addressing
    private let lanes: Lanes
    private let outbox: OutboxService
    private let datagrams: Datagrams
    private let run: Nonce
    private var lastCounter: UInt64 = 0
    /// Of all unfinished sends. Those outlive the connections that asked for them, and so their bounds.
    private let claim: MemoryClaim
    private let stalledSends: StalledSends
    /// Of the sends that wait for their recipients to be found.
    private var unaddressedBytes: [Recipients: Int] = [:]
    private var found: [Target] = []
    private var pacers: [PeerID: [LaneKey: Pacer]] = [:]
    private lazy var dispatchTask = CoalescedTask(loop: loop) { [weak self] in self?.dispatch() }

    init(
        runtime: Runtime, addressing: Addressing, lanes: Lanes, outbox: OutboxService, datagrams: Datagrams
    ) {
        loop = runtime.loop
        claim = MemoryClaim(on: MemoryAccount(in: runtime.memory))
        stalledSends = StalledSends(loop: loop, lanes: lanes, account: claim.account)
        self.addressing = addressing
        self.lanes = lanes
        self.outbox = outbox
        self.datagrams = datagrams
        run = loop.randomNonce()
    }

    /// Sends the batch that `fill` makes. Its groups' reports may come before this returns.
    package func send(_ fill: (inout SendBatch) -> Void) {
        var batch = SendBatch(runs: (run, outbox.run), lastCounter: lastCounter)
        fill(&batch)
        lastCounter = batch.lastCounter
        for index in batch.groups.indices where !batch.groups[index].records.isEmpty {
            let group = SendGroup(
                batch.groups[index].records, options: batch.groups[index].options, now: loop.now)
            batch.groups[index].records = []
            var counted = Self.cost(of: group.sizes[...])
            group.onLag = { [self, onLag = batch.groups[index].onLag] group in
                guard onLag?(group.overheadBytes) == true else { return }
                claim.bytes -= counted
                counted = 0
            }
            group.onEnd = { [self, given = batch.groups[index]] group, positions, result in
                let freed = min(counted, Self.cost(of: group.sizes[positions]))
                claim.bytes -= freed
                counted -= freed
                for outcome in (try? result.get()) ?? [] {
                    outcomeCounts[outcome.status, default: 0] += positions.count
                }
                given.report(SendReport(run: given.run, counters: group.counters[positions], result: result))
            }
            claim.bytes += counted
            if case let limit = claim.account.budget.limit, claim.bytes > limit {
                group.fail(.tooMuchPending(limit: limit))
            } else {
                address(group)
            }
        }
        dispatch()
    }

    private static func cost(of sizes: ArraySlice<Int>) -> Int {
        sizes.reduce(overheadBytes * sizes.count, +)
    }

    /// Recipients that have yet to be found have a share of memory, as a peer that is away does. Past it, a
    /// send does not wait for them.
    private func address(_ group: SendGroup) {
        let options = group.options
        let isUnreliable = options.delivery == .unreliable
        let waiting = unaddressedBytes.isEmpty ? 0 : unaddressedBytes[options.recipients] ?? 0
        let objection: SendFailure? =
            lanes.isWithinShare(waiting) ? nil : .unaddressedHoldTooMuch(options.recipients, bytes: waiting)
        var unresolved = 1
        var counted = 0
        func resolved(_ count: Int) {
            unresolved -= count
            guard unresolved == 0, counted > 0 else { return }
            let rest = unaddressedBytes[options.recipients, default: 0] - counted
            unaddressedBytes[options.recipients] = rest > 0 ? rest : nil
        }
        addressing.resolve(
            options.recipients, need: options.isQueued ? .record : isUnreliable ? .connection : .identity,
            skipsAbsent: isUnreliable, timeout: objection == nil ? options.timeout : .zero
        ) { result in
            resolved(1 - ((try? result.get()) ?? 0))
            switch result {
            case .success(let count): group.expect(recipients: count)
            case .failure(let failure): group.fail(objection ?? .unreached(failure))
            }
        } onEach: { [self] place, resolution in
            resolved(1)
            switch resolution {
            case .found(let peer) where found.last?.group === group:
                found[found.count - 1].recipients.append((place, peer))
            case .found(let peer):
                found.append(Target(group: group, recipients: [(place, peer)]))
                dispatchTask.schedule()
            case .missed(let miss):
                group.record(RecipientOutcome(miss, instead: objection), for: place, at: group.positions)
            case .repeated: group.record(nil, for: place, at: group.positions)
            }
        }
        guard unresolved > 0 else { return }
        counted = Self.cost(of: group.sizes[...])
        unaddressedBytes[options.recipients, default: 0] += counted
    }

    /// Recipients that were found together share a queued copy. One that is found later gets its own, so that
    /// it holds up nobody.
    private func dispatch() {
        guard !found.isEmpty else { return }
        let targets = found
        found = []
        enqueue(targets.filter(\.group.options.isQueued))
        var byLane: [LaneKey: [Target]] = [:]
        for target in targets where !target.group.options.isQueued {
            for recipient in target.recipients {
                let options = target.group.options
                let key = LaneKey(peer: recipient.peer.id, delivery: options.delivery, client: options.client)
                byLane[key, default: []].append(Target(group: target.group, recipients: [recipient]))
            }
        }
        for targets in byLane.values {
            for (index, positions) in Self.inOrder(targets) { transmit(positions, to: targets[index]) }
        }
    }

    /// Cuts the targets' messages into runs, each of one target, so that together they
    /// are in the order given.
    private static func inOrder(_ targets: [Target]) -> [(target: Int, positions: Range<Int>)] {
        if targets.count == 1 { return [(0, targets[0].group.positions)] }
        var entries: [(counter: UInt64, target: Int, position: Int)] = []
        for (index, target) in targets.enumerated() {
            entries += target.group.counters.enumerated().map { ($1, index, $0) }
        }
        var runs: [(target: Int, positions: Range<Int>)] = []
        for entry in entries.sorted(by: { $0.counter < $1.counter }) {
            if let last = runs.last, last.target == entry.target {
                runs[runs.count - 1].positions = last.positions.lowerBound..<entry.position + 1
            } else {
                runs.append((entry.target, entry.position..<entry.position + 1))
            }
        }
        return runs
    }

    private func transmit(_ positions: Range<Int>, to target: Target) {
        let group = target.group
        let (place, peer) = target.recipients[0]
        guard group.options.delivery != .unreliable else {
            for record in group.take(positions) {
                datagrams.send(record.message, to: peer, expiry: group.expiry)
            }
            return group.record(RecipientOutcome(peer, .sent), for: place, at: positions)
        }
        let paced = pacers[peer.id]?.values.reduce(0) { $0 + $1.waitingBytes } ?? 0
        let bytes = group.sizes[positions].reduce(0, +)
        if let failure = lanes.objection(toAdding: bytes, besides: paced, for: peer) {
            return group.record(RecipientOutcome(peer, .notSent, failure: failure), for: place, at: positions)
        }
        let key = LaneKey(peer: peer.id, delivery: group.options.delivery, client: group.options.client)
        let pacer = pacers[peer.id]?[key]
        guard group.options.isPaced || pacer?.hasWaiting == true else {
            return send(positions, of: group, to: peer, deadline: group.deadline) {
                group.record($1, for: place, at: $0)
            }
        }
        (pacer ?? addPacer(for: peer, key: key)).send(positions, of: group, place: place)
    }

    private func addPacer(for peer: Peer, key: LaneKey) -> Pacer {
        let pacer = Pacer(peer: peer, loop: loop) { [weak self] group, positions, deadline, report in
            self?.send(positions, of: group, to: peer, deadline: deadline, report: report)
        }
        pacer.onIdle = { [weak self, weak pacer] in
            guard let self, pacers[key.peer]?[key] === pacer else { return }
            pacers[key.peer]?[key] = nil
            if pacers[key.peer]?.isEmpty == true { pacers[key.peer] = nil }
        }
        pacers[key.peer, default: [:]][key] = pacer
        return pacer
    }

    private func send(
        _ positions: Range<Int>, of group: SendGroup, to peer: Peer, deadline: Instant,
        report: @escaping Pacer.Report
    ) {
        lanes[peer].send(
            lanes.numbering(group.take(positions)),
            kind: group.options.delivery == .stored ? .storedMessages : .liveMessages,
            from: .client(group.options.client), deadline: deadline, isAwaited: true
        ) { indices, outcome in
            let start = positions.lowerBound
            report(start + indices.lowerBound..<start + indices.upperBound, outcome)
        }
    }

    private func enqueue(_ targets: [Target]) {
        guard !targets.isEmpty else { return }
        let runs = Self.inOrder(targets)
        let recipients = targets.map { $0.recipients.map(\.peer.id) }
        let expiries = targets.map { outbox.expiry(after: $0.group.options.ttl) }
        let items = runs.flatMap { index, positions in
            targets[index].group.take(positions).map {
                Outbox.Item(message: $0.message, recipients: recipients[index], expiry: expiries[index])
            }
        }
        outbox.add(items, for: Set(recipients.joined())) { failure in
            var item = 0
            var accepted = targets.map { _ in [Range<Int>]() }
            for (index, positions) in runs {
                for position in positions {
                    if let failure = failure(item) {
                        Self.recordQueueing(failure, of: position..<position + 1, for: targets[index])
                    } else if let last = accepted[index].last, last.upperBound == position {
                        accepted[index][accepted[index].count - 1] = last.lowerBound..<position + 1
                    } else {
                        accepted[index].append(position..<position + 1)
                    }
                    item += 1
                }
            }
            for (target, ranges) in zip(targets, accepted) {
                for positions in ranges { Self.recordQueueing(nil, of: positions, for: target) }
            }
        }
    }

    private static func recordQueueing(_ failure: SendFailure?, of positions: Range<Int>, for target: Target)
    {
        var status: SendStatus = failure == nil ? .queued : .notSent
        if case .store(let error) = failure, error.name == .storageFailed { status = .unknown }
        for (place, peer) in target.recipients {
            target.group.record(RecipientOutcome(peer, status, failure: failure), for: place, at: positions)
        }
    }
}
