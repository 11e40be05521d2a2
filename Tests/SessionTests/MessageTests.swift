import Model
import Session
import Testing

struct MessageTests {
    let mail: Messaging
    let link: Pair.Link

    init() throws {
        mail = try Messaging()
        link = mail.pair.connect()
    }

    @Test(arguments: [0, 1, Channel.initialCredit, Limits.messageBytes])
    func aMessageArrivesAsItWasSent(bytes: Int) throws {
        mail.send(bytes: bytes, topic: try Topic("é/1"))
        mail.drain()
        #expect(mail.reports == [.delivered])
        #expect(mail.inbox.map(\.message.topic.text) == ["é/1"])
        let body = try #require(mail.inbox.first).message.body
        #expect(body.count == bytes && body.last == mail.sent[0].message.body.last)
    }

    @Test func nothingIsDeliveredBeforeItIsCommitted() {
        mail.send()
        mail.pair.settle()
        mail.read()
        mail.pair.settle()
        #expect(mail.reports.isEmpty)
        mail.commit()
        mail.pair.settle()
        #expect(mail.reports == [.delivered])
    }

    @Test func aRefusalCostsOnlyItsOwnMessage() {
        mail.isTrusted = false
        for bytes in [1, Limits.guestMessageBytes + 1, Limits.guestMessageBytes, 1] {
            mail.send(bytes: bytes)
        }
        mail.drain()
        #expect(
            mail.reports == [.delivered, .failed(.tooLarge, mayHaveArrived: false), .delivered, .delivered])
        #expect(mail.inbox.map(\.order) == [1, 3, 4])
    }

    @Test func aRefusedChainedMessageTakesTheChainWithItAndNoOther() {
        for isChained in [true, true, false, true] { mail.send(isChained: isChained) }
        mail.pair.settle()
        mail.read()
        mail.commit(room: 1)
        mail.drain()
        let refused = MessageSender.Outcome.failed(.peerFull, mayHaveArrived: false)
        #expect(mail.reports == [.delivered, refused, .delivered, refused])
        #expect(mail.inbox.map(\.order) == [1, 3])
    }

    @Test func theChainOutlivesTheRefusalOfAnother() {
        for isChained in [false, true, true] { mail.send(isChained: isChained) }
        mail.pair.settle()
        mail.read()
        mail.commit(room: 0)
        mail.drain()
        #expect(mail.reports == [.failed(.peerFull, mayHaveArrived: false), .delivered, .delivered])
    }

    /// An inbox would take order 0 for a repeat, and confirm it without storing it.
    @Test(arguments: [0, 1 << 63] as [UInt64])
    func anOrderOutOfRangeIsRefused(order: UInt64) {
        mail.send(order: order)
        mail.drain()
        #expect(mail.reports == [.failed(.protocolError, mayHaveArrived: false)])
    }

    @Test(arguments: [false, true])
    func aMessageThatTimesOutIsWithdrawn(hadLeft: Bool) {
        mail.send(timeout: .seconds(1))
        mail.send()
        if hadLeft { mail.pair.step(link.leader) }
        mail.pair.cut(link)
        mail.jump(.seconds(1))
        mail.pair.connect()
        mail.drain()
        #expect(mail.reports == [.failed(.timeout, mayHaveArrived: hadLeft), .delivered])
        #expect(mail.inbox.map(\.order) == [2])
    }

    @Test func aReceiptForWhatWasNeverSentConfirmsNothingLater() throws {
        mail.send()
        mail.pair.settle()
        let receipt: ArraySlice<UInt8> = [0, 0, 0, 1, 0]
        try #require(mail.destination.accepted.first).write(receipt + receipt)
        mail.pair.settle()
        mail.send()
        mail.pair.settle()
        #expect(mail.reports == [.delivered])
        mail.drain()
        #expect(mail.reports == [.delivered, .delivered])
    }

    @Test(arguments: [PeerError.Name.busy, .peerUnreachable])
    func sendingGoesOnAfterThePeerAborts(reason: PeerError.Name) throws {
        mail.send()
        mail.pair.settle()
        try #require(mail.destination.accepted.first).abort(reason)
        mail.pair.settle()
        mail.send()
        mail.drain()
        #expect(mail.reports == [.failed(reason, mayHaveArrived: true), .delivered])
    }

    @Test(arguments: [nil, 1])
    func everyOutcomeIsTrueWhateverGoesWrong(lane: Int?) throws {
        var seen: [MessageSender.Outcome] = []
        for seed in 0..<120 as Range<UInt64> {
            let mail = try Messaging(isFromLeader: seed % 2 == 0, lane: lane)
            var random = SeededRandom(seed: seed)
            for step in 0..<400 as Range<UInt64> { try disturb(mail, step: step, random: &random) }
            for end in mail.pair.openEnds { end.isDeaf = false }
            mail.pair.settle()
            mail.pair.connect()
            mail.send()
            mail.drain()

            let stored = mail.inbox.map(\.order)
            #expect(mail.reports.count == mail.sent.count, "seed \(seed)")
            #expect(mail.reports.last == .delivered, "seed \(seed)")
            #expect(mail.inbox == mail.sent.filter { stored.contains($0.order) }, "seed \(seed)")
            #expect(mail.pair.sides.map(\.violations) == [0, 0], "seed \(seed)")
            for (record, outcome) in zip(mail.sent, mail.reports) {
                if case .failed(_, mayHaveArrived: true) = outcome { continue }
                #expect(stored.contains(record.order) == (outcome == .delivered), "seed \(seed)")
            }
            seen += mail.reports
        }
        for reason in [PeerError.Name.timeout, .peerFull, .tooLarge, .stopping] {
            #expect(seen.contains(.failed(reason, mayHaveArrived: false)))
        }
        #expect(seen.contains(.failed(.timeout, mayHaveArrived: true)))
        #expect(seen.count { $0 == .delivered } > seen.count / 3)
    }

    private func disturb(_ mail: Messaging, step: UInt64, random: inout SeededRandom) throws {
        let pair = mail.pair
        let end = pair.openEnds.randomElement(using: &random)
        switch random.next() % 200 {
        case 0..<20:
            let bytes = random.next() % 20 == 0 ? 70_000 : Int(random.next() % 200)
            mail.send(bytes: bytes, timeout: .seconds(random.next() % 3 == 0 ? 1 : 100))
        case 20..<40: mail.read(limit: .random(in: 1...5, using: &random))
        case 40..<57: mail.commit()
        case 57..<60: mail.commit(room: .random(in: 0...2, using: &random))
        case 60..<68: mail.jump(.milliseconds(random.next() % 30 == 0 ? 70_000 : 700))
        case 68..<72: _ = pair.dial()
        case 72..<75: end.map(pair.lose)
        case 75: end?.isDeaf = true
        case 76: try mail.restart(pair.sides[Int(random.next() % 2)], run: 10 + step)
        case 77: pair.leave(pair.sides[Int(random.next() % 2)], random.next() % 2 == 0 ? .sleeping : .busy)
        case 78: mail.isTrusted.toggle()
        default:
            pair.step(end ?? pair.dial().leader, limit: random.next() % 3 == 0 ? 1 + Int(step % 90) : 1 << 16)
        }
    }

    @Test(arguments: [0, 100, 70_000])
    func eachMessageOfABurstHasItsOwnOutcome(bytes: Int) throws {
        mail.sendBurst(of: 20, bytes: bytes)
        mail.sendBurst(of: 20, bytes: bytes)
        mail.pair.settle()
        mail.read()
        mail.pair.settle()
        mail.read()
        mail.commit(room: 1)
        mail.drain()

        let delivered = zip(mail.sent, mail.reports).filter { $0.1 == .delivered }.map(\.0)
        #expect(mail.reports.count == 40)
        #expect(mail.reports.filter { $0 != .delivered } == [.failed(.peerFull, mayHaveArrived: false)])
        #expect(mail.inbox == delivered)
    }
}
