import Model
import Session
import Testing

struct SessionTests {
    let pair: Pair

    init() throws { pair = try Pair() }

    var states: [SessionState] { pair.sides.map(\.session.state) }

    @Test(arguments: 1...3)
    func linksMadeAtOnceEndAsOneConnection(count: Int) throws {
        for seed in 0..<100 as Range<UInt64> {
            var random = SeededRandom(seed: seed)
            let pair = try Pair()
            for _ in 0..<count { _ = pair.dial() }
            for _ in 0..<30 {
                let end = try #require(pair.openEnds.randomElement(using: &random))
                pair.step(end, limit: .random(in: 1...80, using: &random))
            }
            pair.settle()
            #expect(pair.openEnds.count == 2, "seed \(seed)")
            #expect(pair.leader.session.activeLink == pair.follower.session.activeLink, "seed \(seed)")
            for side in pair.sides { #expect(side.states == [.connecting, .connected], "seed \(seed)") }
        }
    }

    @Test func aNewLinkReplacesASilentOneUnnoticedAndLosesNothing() throws {
        pair.silence(pair.connect())
        for side in pair.sides { try side.open().write([1, 2]) }
        pair.settle()
        let link = pair.connect()
        for side in pair.sides {
            #expect(side.session.activeLink == link.leader.id)
            #expect(side.states == [.connecting, .connected])
            #expect(side.accepted.map(\.incoming) == [[1, 2]])
        }
    }

    @Test func aStreamResumesFromWhereverItsLinkWasCut() throws {
        for arrived in 1..<50 {
            let pair = try Pair()
            let link = pair.connect()
            let channel = try pair.leader.open()
            for byte in 1...3 as ClosedRange<UInt8> {
                channel.write([byte])
                pair.step(link.leader)
            }
            channel.end()
            pair.step(link.leader)
            pair.step(link.follower, limit: arrived)
            pair.cut(link)
            pair.connect()
            #expect(pair.follower.accepted.map(\.incoming) == [[1, 2, 3]], "cut after \(arrived)")
            #expect(pair.follower.accepted.first?.hasPeerEnded == true)
        }
    }

    @Test func aLostAnswerToASelectDoesNotCostTheFollowerItsSession() throws {
        let link = pair.dial()
        pair.step(link.leader)
        pair.step(link.follower)
        try pair.follower.open().write([1])
        pair.step(link.follower)
        pair.cut(link)
        pair.connect()
        #expect(pair.leader.accepted.map(\.incoming) == [[1]])
    }

    @Test func twoRunsAreNeverOfferedTheSameSession() throws {
        let link = pair.dial()
        pair.step(link.leader)
        pair.step(link.follower)
        let first = try #require(pair.follower.session.multiplexer).id
        pair.cut(link)
        try pair.restart(pair.follower, run: 9)
        pair.connect()
        #expect(try #require(pair.follower.session.multiplexer).id != first)
    }

    @Test func aSessionWaitsOutItsGraceAndNoLonger() throws {
        pair.cut(pair.connect())
        let channel = try pair.leader.open()
        pair.wait(Side.timing.grace - .milliseconds(1))
        #expect(states == [.connecting, .connecting] && channel.failure == nil)
        pair.wait(.milliseconds(1))
        #expect(states == [.disconnected, .disconnected] && channel.failure == .peerUnreachable)
        #expect(pair.sides.allSatisfy { $0.session.deadline == nil })
    }

    @Test func aChannelWhoseAbortCannotBeSentFinishesWithItsSession() throws {
        let link = pair.connect()
        let channel = try pair.leader.open()
        pair.settle()
        pair.cut(link)
        channel.abort(.cancelled)
        #expect(!channel.isFinished)
        pair.wait(Side.timing.grace)
        #expect(channel.isFinished && channel.failure == .cancelled)
    }

    @Test(arguments: 0..<2)
    func aSessionThatOneSideHasEndedStartsAfresh(index: Int) throws {
        pair.cut(pair.connect())
        let channel = try pair.sides[1 - index].open()
        pair.leave(pair.sides[index], .stopping)
        pair.connect()
        #expect(states == [.connected, .connected] && channel.failure == .peerUnreachable)
        #expect(pair.sides[index].accepted.isEmpty)
    }

    @Test(arguments: 0..<2, [PeerError.Name.stopping, .sleeping])
    func onlyASleepingPeerIsWaitedFor(index: Int, reason: PeerError.Name) {
        pair.connect()
        pair.leave(pair.sides[index], reason)
        pair.settle()
        #expect(states.allSatisfy { $0 == (reason == .sleeping ? .connecting : .disconnected) })
        #expect(pair.sides[1 - index].dismissals == [reason])
    }

    @Test(arguments: 0..<2)
    func aRestartedPeerIsTakenOnceItsOldLinkFailsAPing(index: Int) throws {
        let old = pair.connect()
        pair.silence(old)
        let survivor = pair.sides[1 - index]
        let channel = try survivor.open()
        try pair.restart(pair.sides[index], run: 9)
        let new = pair.connect()
        #expect(survivor.session.activeLink == old.leader.id)
        pair.wait(Side.timing.challenge)
        #expect(pair.sides.allSatisfy { $0.session.activeLink == new.leader.id })
        #expect(channel.failure == .peerUnreachable)
    }

    @Test(arguments: [true, false])
    func aCloneIsRefusedWhileTheOriginalAnswers(isLeader: Bool) throws {
        let original = pair.connect()
        let clone = try Side(isLeader: isLeader, run: 9)
        pair.connect(leader: isLeader ? clone : nil, follower: isLeader ? nil : clone)
        pair.wait(.seconds(60))
        #expect(clone.dismissals == [.duplicateIdentity] && clone.timesConnected == 0)
        #expect(pair.sides.allSatisfy { $0.session.activeLink == original.leader.id })
    }

    @Test func heartbeatsKeepAnIdleLinkAndDropAFrozenOne() {
        let link = pair.connect()
        pair.wait(.seconds(300))
        #expect(states == [.connected, .connected])
        pair.silence(link)
        pair.wait(.seconds(30))
        #expect(states == [.connecting, .connecting])
        #expect(pair.leader.actions.contains { if case .frozen = $0 { true } else { false } })
    }

    /// The sender's pings wait behind its data, and the receiver sees no whole frame for over 30 s.
    @Test func aSlowLinkIsKeptWhileBytesFlow() throws {
        let link = pair.connect()
        try pair.leader.open().write(ArraySlice(repeating: 1, count: 60_000))
        for _ in 0..<70 {
            pair.step(link.leader)
            pair.step(link.follower, limit: 1000)
            pair.jump(to: pair.now + .seconds(1))
        }
        #expect(pair.sides.allSatisfy { $0.states == [.connecting, .connected] })
        #expect(pair.follower.accepted.first?.incoming.count == 60_000)
    }

    @Test(arguments: [true, false])
    func linksThatKeepDyingEndTheSessionUnlessTheyDeliver(delivers: Bool) throws {
        var link = pair.connect()
        let channel = try pair.leader.open()
        for _ in 0..<20 {
            channel.write([1])
            if delivers { pair.settle() } else { pair.step(link.leader) }
            pair.cut(link)
            pair.jump(to: pair.now + .seconds(10))
            link = pair.dial()
            for end in [link.leader, link.follower, link.leader] { pair.step(end) }
        }
        #expect(pair.leader.actions.contains { if case .stuck = $0 { true } else { false } } != delivers)
    }

    @Test func aPingMeasuresTheRoundTrip() {
        pair.connect()
        let token = pair.leader.session.ping(now: pair.now)
        pair.jump(to: pair.now + .milliseconds(40))
        pair.settle()
        #expect(
            pair.leader.actions.contains {
                if case .answered(token, .milliseconds(40)) = $0 { true } else { false }
            })
    }

    @Test func linksThatAreNeverSelectedAreFewAndShortLived() {
        for _ in 0..<20 { pair.step(pair.dial().follower) }
        #expect(pair.openEnds.count { $0.isAttached } <= 4)
        pair.jump(to: pair.now + .seconds(15))
        #expect(pair.follower.session.state == .disconnected)
    }

    @Test(
        arguments: [
            [.ack(received: 1)], [.selected(session: Nonce(1), received: 0)],
            [.numbered(.open(1, kind: 1, header: []))],
            Array(repeating: .numbered(.open(2, kind: 1, header: [])), count: 2),
            [.open(2, kind: 1, header: []), .end(2), .data(2, [1])].map(Frame.numbered),
            [.open(2, kind: 1, header: []), .data(2, .init(repeating: 0, count: Channel.initialCredit + 1))]
                .map(Frame.numbered),
        ] as [[Frame]])
    func aViolationEndsTheSessionButNotTheNext(frames: [Frame]) {
        pair.inject(frames, at: pair.connect().leader)
        pair.settle()
        #expect(pair.leader.violations == 1 && pair.follower.dismissals == [.protocolError])
        #expect(states == [.disconnected, .disconnected])
        pair.connect()
        #expect(states == [.connected, .connected])
    }
}
