import Model
import Session
import Testing

struct LaneTests {
    let mail: Messaging
    let link: Pair.Link

    init() throws {
        mail = try Messaging(lane: 1)
        link = mail.pair.connect()
    }

    @Test func aRefusalSendsNoOtherMessageAgain() {
        mail.isTrusted = false
        for index in 0..<40 { mail.send(bytes: index % 10 == 3 ? Limits.guestMessageBytes + 1 : 1000) }
        mail.drain()

        let refused = MessageSender.Outcome.failed(.tooLarge, mayHaveArrived: false)
        #expect(mail.reports == (0..<40).map { $0 % 10 == 3 ? refused : .delivered })
        #expect(link.leader.writtenBytes < mail.sent.reduce(4000) { $0 + $1.message.body.count })
    }

    /// The second is first behind the large one, and then ahead of it.
    @Test(arguments: [[1 << 20, 10], [10, 1 << 20]])
    func aTimeoutDoesNotRestartAnotherMessage(sizes: [Int]) {
        for bytes in sizes { mail.send(bytes: bytes, timeout: .seconds(bytes == 10 ? 1 : 100)) }
        mail.pair.settle()
        mail.jump(.seconds(2))
        mail.drain()

        #expect(mail.inbox.map(\.message.body.count) == [1 << 20])
        #expect(mail.destination.accepted.count == 1)
        #expect(link.leader.writtenBytes < (1 << 20) + 4000)
    }

    @Test func aMessageThatIsCutShortIsNotSentAndTheOthersAre() {
        mail.send()
        mail.send(bytes: 1 << 20, timeout: .seconds(1))
        mail.send()
        mail.pair.settle()
        mail.jump(.seconds(1))
        mail.drain()

        #expect(mail.reports == [.delivered, .failed(.timeout, mayHaveArrived: false), .delivered])
        #expect(mail.inbox.map(\.order) == [1, 3])
    }

    @Test(arguments: [(999, true), (1001, false)], [false, true])
    func nothingIsTakenAfterItsDeadline(stall: (milliseconds: Int, arrives: Bool), replacesLink: Bool) {
        mail.send(timeout: .seconds(1))
        mail.send()
        mail.pair.step(link.leader)
        if replacesLink { mail.pair.cut(link) }
        mail.jump(.milliseconds(stall.milliseconds))
        if replacesLink { mail.pair.connect() }
        mail.drain()

        #expect(mail.inbox.map(\.order) == (stall.arrives ? [1, 2] : [2]))
    }

    @Test func anAbortedLaneHoldsNoMemory() throws {
        mail.send(bytes: 4 << 20, timeout: .seconds(1))
        mail.pair.settle()
        mail.read()
        mail.pair.step(link.follower)
        mail.pair.step(link.leader)
        let channel = try #require(mail.destination.accepted.first)
        try #require(!channel.incoming.isEmpty)
        mail.jump(.seconds(1))
        mail.pair.settle()

        #expect(channel.failure == .cancelled && channel.incoming.isEmpty)
    }

    @Test func aRefusedMessageIsNotTakenForARepeatInTheNextSession() throws {
        mail.send()
        mail.send()
        mail.pair.settle()
        link.leader.isDeaf = true
        mail.read()
        mail.commit(room: 0)
        mail.read()
        mail.commit()
        mail.pair.cut(link)
        try mail.restart(mail.destination, run: 9)
        mail.pair.connect()
        mail.drain()

        #expect(mail.inbox.map(\.order) == [2])
        #expect(mail.reports == [.failed(.peerUnreachable, mayHaveArrived: true), .delivered])
    }

    @Test func theQueueIsNeverOvertakenAfterARefusal() throws {
        let queue = try Messaging(lane: Lane.queueNumber)
        queue.pair.connect()
        for _ in 0..<3 { queue.send(isChained: true) }
        queue.pair.settle()
        queue.read()
        queue.commit(room: 1)
        queue.drain()

        #expect(queue.inbox.map(\.order) == [1])
        #expect(
            queue.reports.dropFirst()
                == Array(repeating: .failed(.peerFull, mayHaveArrived: false), count: 2)[...])
    }

    @Test func aLargeMessageWaitsForMemoryAndGivesItBack() {
        let memory = mail.destination.memory
        let hog = MemoryClaim(on: MemoryAccount(in: memory), bytes: memory.limit - (1 << 20))
        mail.send(bytes: 4 << 20)
        mail.drain()
        #expect(mail.reports.isEmpty && memory.used <= memory.limit)

        hog.bytes = 0
        memory.wakeWaiters()
        mail.drain()
        #expect(mail.reports == [.delivered])
        #expect(memory.used <= 1 << 20)
    }
}
