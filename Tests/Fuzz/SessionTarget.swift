import Model

@testable import Session

/// A peer that sends anything, on links that come and go, to a `Session` whose channels are in use.
final class SessionTarget: FuzzTarget {
    private enum Action: UInt8, CaseIterable {
        case frame, bytes, flood, attach, choose, lose, wait, acknowledge, stall, send, open, leave, copies
    }

    static let name = "session"
    static var words: [[UInt8]] { MessagesTarget.words + [[0, 0, 0, 1], [0, 0, 0, 2], [0, 0, 0, 0, 0]] }
    private static let timing = Session.Timing(grace: .seconds(60), challenge: .seconds(3))

    private let session: Session
    private let isLeader: Bool
    private let users: ChannelUsers
    private let features: [Feature]
    private var repeater: Repeater?
    private var decoders: [LinkID: FrameDecoder] = [:]
    private var (link, linkCount) = (0, 0)
    private var now = Instant(microseconds: 1)
    /// The peer has stopped reading.
    private var isStalled = false
    /// What an honest peer would know from our output.
    private var selection: Selection?
    private var numberedFrames: UInt64 = 0
    private var hasFlooded = false

    private init(isLeader: Bool, hasFeatures: Bool) {
        let memory = MemoryAccount(in: MemoryBudget(limit: MemoryBudget.leastLimit))
        self.isLeader = isLeader
        session = Session(isLeader: isLeader, timing: Self.timing, memory: memory, seed: 1)
        users = ChannelUsers(lane: hasFeatures ? 1 : nil, memory: memory)
        features = hasFeatures ? Feature.allCases : []
    }

    static func seeds() throws -> [[UInt8]] {
        func step(_ frame: Frame, _ action: Action = .frame) -> Step {
            Step(action, frame.encoded[0], Array(frame.encoded.dropFirst(Frame.headerBytes)))
        }
        func steps(_ frames: NumberedFrame...) -> [Step] { frames.map { step(.numbered($0)) } }
        let contents: [(kind: Channel.Kind, header: [UInt8], data: [UInt8])] = [
            (.storedMessages, [], try WireSample.records()), (.liveMessages, [], try WireSample.records()),
            (.request, Exchange.header(topic: .none, bodyBytes: 1), [0, 0, 0, 0, 1, 7]),
            (.file, try WireSample.offer().header, [0, 0, 0, 3, 1, 2, 3, 0, 0, 0, 0]), (.stream, [], [1]),
        ]
        return try [ChannelID(1), 2].flatMap { ours -> [[UInt8]] in
            let theirs = 3 - ours
            var scripts = try WireSample.frames().map { [step($0)] }
            scripts += contents.map {
                steps(
                    .open(theirs, kind: $0.kind.rawValue, header: $0.header), .data(theirs, $0.data[...]),
                    .end(theirs))
            }
            scripts += [[0, 0, 0, 1, 0], [0, 0, 0, 0, 4] + "busy".bytes].map {
                [Step(Action.send, 2), Step(Action.send, 34)]
                    + steps(.data(ours, $0[...]), .credit(ours, bytes: 9))
            }
            scripts += [(0, [0, 0, 0, 0, 1, 7]), (1, [2, 0, 0, 0, 0, 0, 0, 0, 1])].map {
                [Step(Action.open, $0)] + steps(.data(ours, $1[...]), .end(ours))
            }
            scripts += Action.allCases.map {
                [Step(Action.send, 2), Step($0, 1), Step(Action.attach), Step(Action.wait, 16)]
            }
            scripts.append([step(.numbered(.open(theirs, kind: 5, header: [])), .flood)])
            let lane = Lane(number: 1, run: Nonce(1)).header
            let copied: [NumberedFrame] = [
                .open(theirs, kind: 2, header: lane), .data(theirs, try WireSample.records()[...]),
            ]
            let packet = Array(Datagram.copies(WireSample.packet(copied)).encoded.dropFirst())
            scripts.append(
                [Step(Action.copies, 0, packet), Step(Action.send, 2), Step(Action.wait, 8)]
                    + steps(copied[0], .copied(theirs)))
            return scripts.flatMap { [[UInt8(ours)] + $0.encoded, [UInt8(ours + 4)] + $0.encoded] }
        }
    }

    static func run(_ input: [UInt8]) throws {
        let target = SessionTarget(
            isLeader: (input.first ?? 0) % 2 == 1, hasFeatures: (input.first ?? 0) & 4 != 0)
        try target.take(Step(Action.attach))
        check(target.session.state == .connected, "an honest peer connects")
        for step in Step.all(in: Array(input.dropFirst())).prefix(64) { try target.take(step) }
        try target.perform(target.session.leave(.stopping, now: target.now))
        check(target.session.state == .disconnected && target.decoders.isEmpty, "leaving closes every link")
        target.users.finish()
    }

    private func take(_ step: Step) throws {
        switch step.action(Action.self) {
        case .frame: try receive(Self.frame(step.argument, step.payload))
        case .bytes: try receive(step.payload)
        case .flood: try flood(step)
        case .attach: try attach(run: step.flag(0) ? 2 : 1, isSelected: !step.flag(1))
        case .choose: link = Int(step.argument) % linkCount
        case .lose: try perform(session.linkLost(link, now: now))
        case .wait:
            now = now + .milliseconds(1 << (step.argument % 18))
            try perform(session.timerFired(now: now))
            check(session.deadline.map { $0 > now } ?? true, "a timer that has fired is not due again")
            users.timerFired(now: now)
        case .acknowledge: try receive(Frame.ack(received: numberedFrames).encoded)
        case .stall: isStalled = step.flag(0)
        case .send: users.send(bytes: 1 << (step.argument / 2 % 18), isChained: step.flag(0), now: now)
        case .open:
            if let multiplexer = session.multiplexer { users.open(isFile: step.flag(0), on: multiplexer) }
        case .leave: try perform(session.leave(step.flag(0) ? .sleeping : .disconnected, now: now))
        case .copies:
            guard case .copies(let packet)? = Datagram([6] + step.payload) else { break }
            repeater?.heard(packet, now: now)
            try perform(session.receive(packet))
        }
        // No byte is ever said to have arrived, so the link soon counts as late.
        _ = repeater?.linkWrote(endOffset: 1, now: now)
        repeater?.look(
            at: LinkProgress(arrivedBytes: 0, roundTrip: .zero, sentPackets: 0, lostPackets: 0), now: now)
        for packet in repeater?.packets(room: 1200, now: now) ?? [] {
            check(Datagram.copies(packet).encoded.count <= 1200, "a packet fits its room")
        }
        try perform([])
    }

    private static func frame(_ type: UInt8, _ payload: [UInt8]) -> [UInt8] {
        var bytes: [UInt8] = []
        bytes.append(bigEndian: UInt32(type) << 24 | UInt32(payload.count))
        return bytes + payload
    }

    /// Reaches limits that no input is long enough for. Each copy of an `open` is for a new channel.
    private func flood(_ step: Step) throws {
        guard !hasFlooded, step.payload.count >= 4 else { return }
        hasFlooded = true
        var (payload, bytes) = (Array(step.payload.prefix(128)), [UInt8]())
        for copy in 0..<1100 {
            if step.argument == 129 { (payload[1], payload[2]) = (UInt8(copy >> 8), UInt8(copy & 255)) }
            bytes += Self.frame(step.argument, payload)
        }
        try receive(bytes)
    }

    private func attach(run: UInt64, isSelected: Bool) throws {
        (link, linkCount) = (linkCount, linkCount + 1)
        decoders[link] = FrameDecoder()
        var hello = try WireSample.hello(run: run)
        hello.features = features.map(\.rawValue)
        try perform(session.attach(link, hello: hello, now: now))
        guard isSelected else { return }
        if !isLeader {
            let number = UInt64(linkCount)
            let held = session.multiplexer?.id ?? Nonce(0)
            let offer = Selection(generation: number, held: held, received: 0, fresh: Nonce(number))
            try receive(Frame.select(offer).encoded)
        } else if let selection {
            let id = selection.held.value == 0 ? selection.fresh : selection.held
            try receive(Frame.selected(session: id, received: 0).encoded)
        }
    }

    private func receive(_ bytes: [UInt8]) throws {
        decoders[link]?.append(bytes)
        var violation: ProtocolViolation?
        do throws(ProtocolViolation) {
            while let frame = try decoders[link]?.next() { note(session.receive(frame, on: link, now: now)) }
        } catch {
            violation = error
        }
        try perform(violation.map { session.linkLost(link, violation: $0, now: now) } ?? [])
    }

    private func note(_ actions: [Session.Action]) {
        for action in actions {
            switch action {
            case .close(let id, _): check(decoders.removeValue(forKey: id) != nil, "a link is closed once")
            case .activated:
                numberedFrames = 0
                if let multiplexer = session.multiplexer {
                    users.use(multiplexer)
                    repeater = Repeater(multiplexer, after: repeater)
                }
            case .channelOpened(let channel): users.accept(channel)
            case .violated(let violation): checkPrintable(violation.description)
            default: break
            }
        }
    }

    private func perform(_ actions: [Session.Action]) throws {
        note(actions)
        session.notifyChannels()
        check(session.activeLink.map { decoders[$0] != nil } ?? true, "the active link is open")
        check(decoders.count <= 4, "links are bounded")
        users.checkBounds()
        for id in decoders.keys.sorted() where !isStalled { try drain(id) }
    }

    private func drain(_ id: LinkID) throws {
        var decoder = FrameDecoder()
        while case let output = session.output(for: id, limit: 16 << 10, now: now), !output.isEmpty {
            decoder.append(output)
            while let frame = try decoder.next() {
                if case .select(let sent) = frame { selection = sent }
                if case .numbered = frame { numberedFrames += 1 }
            }
            session.notifyChannels()
        }
    }
}
