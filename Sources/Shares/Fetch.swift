import Blocks
import Mesh
import Model
import Runtime
import Session

/// Gets one version from all the peers that have any of it.
final class Fetch {
    /// A source that has been asked, and sends no byte for this long, holds nothing up any more.
    private static let stallTimeout = Duration.seconds(5)
    /// Once everything has been asked for, a source that is idle is asked for what
    /// another has owed this long.
    private static let lateness = Duration.seconds(2)
    /// How long a peer is left alone after its channel has failed, and after it has sent a wrong block.
    private static let restTime = Duration.seconds(3)
    private static let banTime = Duration.seconds(60)
    /// Of all the channels' windows, and again of the blocks that wait for the disk.
    private static let bufferBytes = 4 << 20
    /// While the other sources keep up this pace, the publisher is asked only for blocks
    /// that none of them has.
    private static let goodPace = 4

    let release: ShareRelease
    /// Of the part that is being fetched.
    private(set) var wantedBytes: Int64 = 0
    private(set) var storedBytes: Int64 = 0
    /// The last peer that sent a wrong block.
    private(set) var lastBadSource: PeerLabel?

    private unowned let share: Share
    private let local: LocalVersion
    private let loop: any EventLoop
    private let meter = WorkMeter()
    private let assembly = Confined<Assembly>()
    private let claim: MemoryClaim
    private var completion: ((PeerError?) -> Void)?
    private var sources: [Source] = []
    private var resting: [PeerID: Instant] = [:]
    private var demand: Demand?
    /// The blocks that have not come, and those of them that nobody has been asked for.
    private var missing = BlockSet()
    private var unasked = BlockSet()
    /// The blocks that some source other than the publisher has.
    private var spread = BlockSet()
    private var arrivals: [(block: Assembly.Arrival, source: Source)] = []
    private var isWorking = true
    private var isPlanning = true
    private var receivedBytes: Int64 = 0
    private var pace = Pace()
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.advance() }
    private lazy var tick = Timer(on: loop) { [weak self] in self?.reviewSources() }

    init(
        _ release: ShareRelease, into local: LocalVersion, of share: Share,
        completion: @escaping (PeerError?) -> Void
    ) {
        self.release = release
        self.local = local
        self.share = share
        self.completion = completion
        loop = share.around.runtime.loop
        claim = MemoryClaim(on: MemoryAccount(in: share.around.runtime.memory))
        work { [assembly, store = share.store, version = release.version, meter] in
            assembly.set(try Assembly(of: version, in: store, meter: meter))
        } then: { _ in
        }
        reviewSources()
    }

    /// It changes whenever the fetch gets further. Nil while only our own disk is at work.
    var progressMark: Int64? { isPlanning ? nil : receivedBytes + storedBytes }
    var sourceCount: Int { sources.count(where: \.isUseful) }

    func cancel() {
        completion = nil
        meter.stop()
        tick.fire(at: nil)
        demand = nil
        for source in sources { source.channel.abort(.cancelled) }
        sources = []
    }

    /// Call when the peer's link or standing may have changed.
    func review(_ peer: Peer) {
        guard completion != nil else { return }
        let isFit = peer.standing == .trusted && !peer.isOwn
        if let source = sources.first(where: { $0.peer === peer }) {
            if !isFit { drop(source, restingFor: Self.restTime) } else if !peer.isConnected { stall(source) }
        } else if isFit, peer.isConnected, peer.supports(.shares), resting[peer.id] == nil,
            let multiplexer = peer.multiplexer
        {
            let channel = multiplexer.open(
                .blocks, header: BlockMessage.header(name: share.name, id: local.id))
            let source = Source(peer, channel: channel, cursor: randomBlock(), now: loop.now)
            channel.onChange = { [weak self, weak source] in
                guard let self, let source else { return }
                if BlockMessage.isBlockComing(on: source.channel) {
                    source.lastHeard = loop.now
                    if !source.asked.isEmpty { receivedBytes += 1 }
                }
                task.schedule()
            }
            sources.append(source)
        }
    }

    private func reviewSources() {
        let roster = share.around.roster
        resting = resting.filter { $0.value > loop.now }
        for peer in roster.connected { review(peer) }
        // While our own disk is behind, no source is read, and none is to blame.
        for source in sources
        where loop.now - source.lastHeard >= Self.stallTimeout && claim.bytes < Self.bufferBytes {
            stall(source)
        }
        if sources.contains(where: \.hasAll) {
            demand = nil
        } else if demand == nil, let publisher = roster.peers[release.publisher],
            publisher.standing == .trusted
        {
            demand = Demand(publisher, for: .queue)
        }
        tick.fire(after: .seconds(1))
        task.schedule()
    }

    private func advance() {
        guard completion != nil else { return }
        // Each takes its turn at being first.
        if sources.count > 1 { sources.append(sources.removeFirst()) }
        for source in sources {
            do { try read(source) } catch {
                source.peer.log(.debug, "dropped a channel of \(source.peer.label): \(error)")
                source.channel.abort(.protocolError)
            }
            if source.channel.failure != nil || source.channel.hasPeerEnded {
                drop(source, restingFor: Self.restTime)
            }
        }
        if !isWorking, !arrivals.isEmpty {
            storeArrivals()
        } else if !isWorking, missing.isEmpty {
            planNextPart()
        }
        ask()
    }

    // MARK: Receiving

    private func read(_ source: Source) throws(ProtocolViolation) {
        while claim.bytes < Self.bufferBytes, let message = try BlockMessage.take(from: source.channel) {
            switch message {
            case .hasAll:
                source.hasAll = true
                source.has = BlockSet()
                if source.peer.id != release.publisher { countSpread() }
            case .has(let words):
                for word in words where word.index <= release.version.blocks / 64 && !source.hasAll {
                    source.has.insert(word.bits, inWord: word.index)
                    spread.insert(word.bits, inWord: word.index)
                }
            case .block(let number, let isPacked, let bytes):
                guard source.receive(number, now: loop.now) else {
                    throw ProtocolViolation("it sent a block unasked")
                }
                source.isStalled = false
                source.lastHeard = loop.now
                pace.count(now: loop.now)
                guard missing.contains(number) else { continue }
                missing.remove(number)
                unasked.remove(number)
                arrivals.append((Assembly.Arrival(number: number, isPacked: isPacked, bytes: bytes), source))
                claim.bytes += bytes.count + 128
            case .want: throw ProtocolViolation("it asks for blocks on the channel by which it gives them")
            }
        }
    }

    private func storeArrivals() {
        let batch = arrivals
        arrivals = []
        work { [assembly, blocks = batch.map(\.block)] in
            try assembly.use { try $0.store(blocks) }
        } then: { [self] outcome in
            claim.bytes -= batch.reduce(0) { $0 + $1.block.bytes.count + 128 }
            storedBytes += outcome.storedBytes
            for number in outcome.stored { local.present.insert(number) }
            share.onBlocks?(local.id, Set(outcome.stored.map { $0 / 64 }))
            for (block, source) in outcome.rejected.map({ batch[$0] }) {
                missing.insert(block.number)
                unasked.insert(block.number)
                lastBadSource = source.peer.label
                guard source.channel.failure == nil else { continue }
                source.peer.log(
                    .warning, "\(source.peer.label) sent a wrong block of the share \(share.name.text.quoted)"
                )
                drop(source, restingFor: Self.banTime)
            }
        }
    }

    private func planNextPart() {
        isPlanning = true
        work { [assembly, whole = share.believedIDs, donors = share.allIDs] in
            try assembly.use { try $0.planNextPart(whole: whole, donors: donors) }
        } then: { [self] plan in
            guard let plan else { return finish(nil) }
            isPlanning = plan.wanted.isEmpty
            missing = plan.wanted
            unasked = plan.wanted
            wantedBytes = plan.wantedBytes
            storedBytes = 0
            // The part before has left each cursor where every other mirror has it too.
            for source in sources { source.cursor = randomBlock() }
            local.present.formUnion(plan.present)
            share.onBlocks?(local.id, Set(plan.present.usedWords))
        }
    }

    private func work<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value, then next: @escaping (Value) -> Void
    ) {
        isWorking = true
        share.jobs.run(job) { [self] result in
            guard completion != nil else { return }
            isWorking = false
            switch result {
            case .success(let value): next(value)
            case .failure(let failure): finish(failure)
            }
            task.schedule()
        }
    }

    private func finish(_ failure: PeerError?) {
        let completion = completion
        cancel()
        completion?(failure)
    }

    // MARK: Asking

    private func ask() {
        let now = loop.now
        let active = sources.filter { $0.isUseful && !$0.isStalled && $0.peer.isConnected }
        let others = active.filter { $0.peer.id != release.publisher }
        var room = max(8, 2 * pace.recent(now: now)) - active.reduce(0) { $0 + $1.asked.count }
        for source in others + active.filter({ $0.peer.id == release.publisher }) {
            let isPublisher = source.peer.id == release.publisher
            let sparesPublisher =
                isPublisher && others.contains { !$0.asked.isEmpty }
                && others.reduce(0) { $0 + $1.pace.recent(now: now) } >= Self.goodPace
            // The publisher is never kept waiting for room, since it may be all that brings new blocks in.
            let allowance =
                min(max(3, source.pace.recent(now: now)), BlockMessage.maxWanted / 2) - source.asked.count
            // Mirrors that each took the next rare block would catch up with one another, and from
            // then on ask the publisher for the same ones.
            if isPublisher, !others.isEmpty, allowance > 0 { source.cursor = randomBlock() }
            // A source keeps the room that it has earned, or slow ones would come to hold all of it.
            let earned = source.pace.recent(now: now) - source.asked.count
            var numbers: [Int] = []
            while numbers.count < (isPublisher ? allowance : min(allowance, max(room, earned))) {
                let start = numbers.last ?? source.cursor
                let rare =
                    isPublisher ? unasked.first(from: start) { source.word($0) & ~spread.word($0) } : nil
                guard
                    let number = rare
                        ?? (sparesPublisher ? nil : unasked.first(from: start, passing: source.word))
                else { break }
                unasked.remove(number)
                if source.asked[number] == nil { numbers.append(number) }
            }
            if numbers.isEmpty, unasked.isEmpty, source.asked.isEmpty {
                numbers = lateBlock(for: source, now: now).map { [$0] } ?? []
            }
            room -= numbers.count
            if !numbers.isEmpty { source.channel.window = max(256 << 10, Self.bufferBytes / active.count) }
            source.ask(for: numbers, now: now)
        }
    }

    private func randomBlock() -> Int { Int(loop.randomBits() % UInt64(release.version.blocks)) }

    /// A block that just one other source has owed for too long.
    private func lateBlock(for source: Source, now: Instant) -> Int? {
        sources.flatMap(\.asked).filter { number, time in
            now - time >= Self.lateness && missing.contains(number)
                && (source.hasAll || source.has.contains(number))
                && sources.count { $0.asked[number] != nil && !$0.isStalled } == 1
        }.map(\.key).max()
    }

    private func stall(_ source: Source) {
        guard !source.isStalled, !source.asked.isEmpty else { return }
        source.isStalled = true
        for number in source.asked.keys where missing.contains(number) { unasked.insert(number) }
        countSpread()
        task.schedule()
    }

    private func drop(_ source: Source, restingFor time: Duration) {
        source.channel.abort(.cancelled)
        sources.removeAll { $0 === source }
        if source.peer.hasSession || time == Self.banTime { resting[source.peer.id] = loop.now + time }
        stall(source)
        countSpread()
    }

    private func countSpread() {
        spread = BlockSet()
        for source in sources where source.peer.id != release.publisher && !source.isStalled {
            guard source.hasAll else {
                spread.formUnion(source.has)
                continue
            }
            for index in 0...release.version.blocks / 64 { spread.insert(~0, inWord: index) }
            return
        }
    }
}
