import Model
import Session
import Testing

/// One run of a daemon: a session, and what it has told its owner.
final class Side {
    static let timing = Session.Timing(grace: .seconds(60), challenge: .seconds(3))

    let session: Session
    let hello: Hello
    let memory = MemoryBudget(limit: 256 << 20)
    /// Each state that it has changed to.
    private(set) var states: [SessionState] = []
    private(set) var actions: [Session.Action] = []
    private(set) var accepted: [Channel] = []
    var onAction: ((Session.Action) -> Void)?

    init(isLeader: Bool, run: UInt64, features: [Feature] = []) throws {
        session = Session(
            isLeader: isLeader, timing: Self.timing, memory: MemoryAccount(in: memory), seed: run)
        var hello = try makeHello(run: run)
        hello.features = features.map(\.rawValue)
        self.hello = hello
    }

    var timesConnected: Int { states.count { $0 == .connected } }
    var violations: Int { actions.count { if case .violated = $0 { true } else { false } } }
    var dismissals: [PeerError.Name] {
        actions.compactMap { if case .dismissed(let why) = $0 { why } else { nil } }
    }

    func open() throws -> Channel { try #require(session.multiplexer).open(.storedMessages) }

    func record(_ new: [Session.Action]) {
        actions += new
        for action in new {
            if case .channelOpened(let channel) = action { accepted.append(channel) }
            onAction?(action)
        }
        if session.state != states.last ?? .disconnected { states.append(session.state) }
    }
}

/// One end of a link. Bytes wait in `inbound` until a test lets them arrive.
final class End {
    let id: LinkID
    let side: Side
    fileprivate(set) weak var other: End?
    fileprivate(set) var inbound = ByteQueue()
    fileprivate(set) var writtenBytes: Int64 = 0
    fileprivate(set) var isAttached = false
    fileprivate(set) var isClosed = false
    /// Nothing arrives here, not even the news that the other end has closed.
    var isDeaf = false
    fileprivate var decoder = FrameDecoder()

    fileprivate init(id: LinkID, side: Side) { (self.id, self.side) = (id, side) }
}

/// Two sides joined in memory, on a clock that jumps.
final class Pair {
    typealias Link = (leader: End, follower: End)

    var leader: Side
    var follower: Side
    private(set) var now = Instant(microseconds: 1)
    private var ends: [End] = []
    private let features: [Feature]

    init(features: [Feature] = []) throws {
        self.features = features
        leader = try Side(isLeader: true, run: 1, features: features)
        follower = try Side(isLeader: false, run: 2, features: features)
    }

    var sides: [Side] { [leader, follower] }
    var openEnds: [End] { ends.filter { !$0.isClosed } }

    /// Neither side knows of the link until its end is first stepped.
    func dial(leader: Side? = nil, follower: Side? = nil) -> Link {
        let id = ends.count
        let link = (End(id: id, side: leader ?? self.leader), End(id: id, side: follower ?? self.follower))
        (link.0.other, link.1.other) = (link.1, link.0)
        ends += [link.0, link.1]
        return link
    }

    @discardableResult
    func connect(leader: Side? = nil, follower: Side? = nil) -> Link {
        defer { settle() }
        return dial(leader: leader, follower: follower)
    }

    /// Lets one end read and then write, up to `limit` bytes each. False if it had nothing to do.
    @discardableResult
    func step(_ end: End, limit: Int = 1 << 16) -> Bool {
        guard !end.isClosed, let other = end.other else { return false }
        let session = end.side.session
        let wasAttached = end.isAttached
        end.isAttached = true
        if !wasAttached { perform(session.attach(end.id, hello: other.side.hello, now: now), on: end.side) }
        let count = end.isDeaf ? 0 : min(limit, end.inbound.count)
        end.decoder.append(end.inbound.take(count))
        #expect(throws: Never.self) {
            while let frame = try end.decoder.next() {
                perform(session.receive(frame, on: end.id, now: now), on: end.side)
            }
        }
        if count > 0 { session.bytesArrived(on: end.id, now: now) }
        if other.isClosed, end.inbound.isEmpty, !end.isDeaf { lose(end) }
        session.notifyChannels()
        let output = session.output(for: end.id, limit: limit, now: now)
        other.inbound.append(output)
        end.writtenBytes += Int64(output.count)
        session.notifyChannels()
        return !wasAttached || count > 0 || !output.isEmpty || end.isClosed
    }

    func settle() {
        for _ in 0..<10_000 where openEnds.count(where: { step($0) }) == 0 { return }
        Issue.record("the two sides never fall silent")
    }

    /// Moves the clock on, stopping at each deadline.
    func wait(_ duration: Duration) {
        let end = now + duration
        for _ in 0..<1000 {
            settle()
            guard now < end else { return }
            jump(to: sides.compactMap(\.session.deadline).reduce(end, min))
        }
        Issue.record("a deadline never passes")
    }

    func jump(to instant: Instant) {
        now = max(now, instant)
        for side in sides where side.session.deadline.map({ $0 <= now }) == true {
            perform(side.session.timerFired(now: now), on: side)
            side.session.notifyChannels()
        }
    }

    func lose(_ end: End) {
        end.isClosed = true
        perform(end.side.session.linkLost(end.id, now: now), on: end.side)
        end.side.session.notifyChannels()
    }

    func cut(_ link: Link) { for end in [link.leader, link.follower] { lose(end) } }

    func silence(_ link: Link) { (link.leader.isDeaf, link.follower.isDeaf) = (true, true) }

    /// Hands an end frames that its peer never wrote.
    func inject(_ frames: [Frame], at end: End) {
        end.inbound.append(frames.flatMap(\.encoded))
        step(end)
    }

    func leave(_ side: Side, _ reason: PeerError.Name) {
        perform(side.session.leave(reason, now: now), on: side)
        side.session.notifyChannels()
    }

    /// Replaces a side with a new run, which tells nobody.
    func restart(_ side: Side, run: UInt64) throws {
        for end in ends where end.side === side { end.isClosed = true }
        let new = try Side(isLeader: side === leader, run: run, features: features)
        if side === leader { leader = new } else { follower = new }
    }

    private func perform(_ actions: [Session.Action], on side: Side) {
        for case .close(let id, let reason) in actions {
            let end = ends[id].side === side ? ends[id] : ends[id + 1]
            if let reason { end.other?.inbound.append(Frame.close(reason).encoded) }
            end.isClosed = true
        }
        side.record(actions)
    }
}
