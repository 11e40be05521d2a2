import Model
import Testing

@testable import Session

struct CopyTests {
    let mail: Messaging
    let link: Pair.Link
    let air: Air

    init() throws {
        mail = try Messaging(lane: 1)
        link = mail.pair.connect()
        air = Air(mail.pair)
    }

    /// Sends a message every 50 ms, and stores what comes.
    private func converse(for duration: Duration, sending: Bool = true) {
        var step = 0
        air.run(for: duration) {
            if sending, step % 10 == 0 { mail.send(bytes: 100) }
            step += 1
            mail.read()
            mail.commit()
        }
    }

    @Test func aLinkThatIsWellGetsNoCopy() {
        converse(for: .seconds(1))
        #expect(mail.reports.count == 20 && air.sendTimes.isEmpty)
    }

    @Test func messagesAndReceiptsPassAStalledLinkAndItDoesNotBringThemAgain() {
        mail.pair.silence(link)
        converse(for: .seconds(1))
        #expect(mail.reports == Array(repeating: .delivered, count: 20))

        link.leader.isDeaf = false
        link.follower.isDeaf = false
        converse(for: .seconds(1), sending: false)
        #expect(mail.inbox == mail.sent && mail.destination.accepted.count == 1)
        #expect(mail.pair.sides.map(\.violations) == [0, 0])
        // The link was told that most of them had been copied.
        #expect(link.leader.writtenBytes < 20 * 100)
    }

    @Test func aChannelThatALateDatagramOpensAndAbortsIsNotReported() {
        var packet = CopyPacket()
        packet.copies = [
            .init(index: 0, frame: .open(3, kind: 1, header: [])),
            .init(index: 0, frame: .open(1, kind: 1, header: [])),
            .init(index: 1, frame: .abort(1, .cancelled)),
        ]
        let follower = mail.pair.follower
        follower.record(follower.session.receive(packet))
        #expect(follower.accepted.map(\.id) == [3])
    }

    @Test func aSmallFramePassesBulk() throws {
        link.follower.isDeaf = true
        let file = try #require(mail.source.session.multiplexer).open(.file)
        file.write(Array(repeating: 0, count: 50_000)[...])
        mail.pair.settle()
        mail.send()
        converse(for: .milliseconds(20), sending: false)
        #expect(mail.inbox.count == 1)
    }

    @Test func aDeadPathGetsABoundedFallingRateAndItsReturnIsSoonNoticed() {
        let start = mail.pair.now
        func sent(from: Int, to: Int) -> Int {
            air.sendTimes.count { (start + .seconds(from)..<start + .seconds(to)).contains($0) }
        }
        mail.pair.silence(link)
        air.loss = 1
        converse(for: .seconds(2))
        air.loss = 0
        converse(for: .milliseconds(100), sending: false)
        #expect(mail.inbox == mail.sent)
        #expect(sent(from: 0, to: 2) <= 50)

        air.loss = 1
        converse(for: .seconds(12))
        #expect(sent(from: 3, to: 4) <= 25 && sent(from: 8, to: 14) <= 6)
    }

    @Test(arguments: 0..<12 as Range<UInt64>)
    func eachByteArrivesOnceAndInOrderWhicheverCopyComesFirst(seed: UInt64) throws {
        let pair = try Pair(features: Feature.allCases)
        var link = pair.connect()
        let air = Air(pair, seed: seed)
        air.loss = 0.3
        air.repeats = 0.2
        air.delays = .milliseconds(1) ... .milliseconds(seed % 2 == 0 ? 10 : 300)
        var random = SeededRandom(seed: seed)
        var written: [(channel: Channel, bytes: [UInt8])] = []
        var read: [[UInt8]: (channel: Channel, bytes: [UInt8])] = [:]
        var openCount = 0
        for side in pair.sides {
            side.onAction = {
                guard case .channelOpened(let channel) = $0 else { return }
                openCount += 1
                read[channel.header] = (channel, [])
            }
        }
        func readAll() {
            for (key, entry) in read {
                read[key]?.bytes += entry.channel.incoming
                entry.channel.consume(entry.channel.incoming.count)
                if entry.channel.hasPeerEnded { entry.channel.end() }
            }
        }
        var open: [Int] = []
        air.run(for: .seconds(3)) {
            switch random.next() % 200 {
            case 0..<8:
                guard let multiplexer = pair.sides[Int(random.next() % 2)].session.multiplexer else { break }
                open.append(written.count)
                written.append((multiplexer.open(.stream, header: [UInt8(written.count)]), []))
            case 8..<60:
                guard let index = open.randomElement(using: &random) else { break }
                let count = random.next() % 40 == 0 ? 20_000 : Int.random(in: 1...1500, using: &random)
                let bytes = (0..<count).map {
                    UInt8(truncatingIfNeeded: ($0 + written[index].bytes.count) % 251)
                }
                written[index].channel.write(bytes[...])
                written[index].bytes += bytes
            case 60..<65 where !open.isEmpty: written[open.removeFirst()].channel.end()
            case 65..<68: pair.silence(link)
            case 68: (link.leader.isDeaf, link.follower.isDeaf) = (false, false)
            case 69:
                pair.cut(link)
                link = pair.dial()
            default: break
            }
            readAll()
        }
        for index in open { written[index].channel.end() }
        pair.cut(link)
        pair.connect()
        air.run(for: .seconds(1), each: readAll)

        #expect(openCount == written.count && air.sendTimes.count > 10)
        #expect(pair.sides.map(\.violations) == [0, 0])
        for entry in written {
            #expect(read[entry.channel.header]?.bytes == entry.bytes)
            #expect(entry.channel.isFinished && entry.channel.failure == nil)
        }
    }
}
