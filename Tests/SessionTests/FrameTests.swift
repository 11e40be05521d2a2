import Model
import TestSupport
import Testing

@testable import Session

struct FrameTests {
    static func samples() throws -> [Frame] {
        let selection = Selection(generation: 1, held: Nonce(2), received: 3, fresh: Nonce(.max))
        let numbered: [NumberedFrame] = [
            .nothing, .open(3, kind: 1, header: [7]), .data(3, [1, 2, 3]), .credit(3, bytes: .max), .end(3),
            .abort(3, .busy),
        ]
        return [
            .hello(try makeHello(run: .max)), .select(selection), .selected(session: Nonce(4), received: 5),
            .ack(received: 0), .ping(6), .pong(7), .profile(try makeProfile(name: "Zoë")), .close(.sleeping),
            .unknown(type: 99),
        ] + numbered.map(Frame.numbered)
    }

    static func decode(_ bytes: [UInt8], pieces size: Int = 1000) throws(ProtocolViolation) -> [Frame] {
        var (decoder, frames) = (FrameDecoder(), [Frame]())
        for start in stride(from: 0, to: bytes.count, by: size) {
            decoder.append(Array(bytes[start...].prefix(size)))
            while let frame = try decoder.next() { frames.append(frame) }
        }
        return frames
    }

    @Test(arguments: [1, 5, 1000])
    func everyFrameComesBackHoweverItIsCut(size: Int) throws {
        let frames = try Self.samples()
        #expect(try Self.decode(frames.flatMap(\.encoded), pieces: size) == frames)
    }

    @Test(
        arguments: [
            ([130, 0, 0, 5, 0, 0, 1, 2, 9], .numbered(.data(258, [9]))),
            ([5, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 7, 99], .ping(7)),
            ([255, 0, 0, 1, 9], .numbered(.nothing)),
            ([8, 0, 0, 3, 2, 27, 99], .close(.protocolError)),
        ] as [([UInt8], Frame)])
    func bytesMeanWhatTheProtocolSays(bytes: [UInt8], frame: Frame) throws {
        #expect(try Self.decode(bytes) == [frame])
    }

    @Test(
        arguments: [
            ([130, 1, 64, 1], "over the limit"), ([4, 0, 0, 1, 0], "cut short"),
            ([8, 0, 0, 1, 5], "cut short"),
            ([7, 0, 0, 4, 16, 0, 1, 255], "UTF-8"), ([7, 0, 0, 4, 16, 0, 1, 27], "control character"),
            ([7, 0, 0, 10, 16, 0, 1, 97, 17, 0, 3, 1, 0, 0], "too large"),
        ] as [([UInt8], String)])
    func aBadFrameNamesItsFault(bytes: [UInt8], fault: String) {
        let violation = thrown(ProtocolViolation.self) { try Self.decode(bytes) }
        #expect(violation?.description.contains(fault) == true)
    }

    @Test func hellosConflictOverVersionAndService() throws {
        let ours = try makeHello(run: 1)
        var theirs = ours
        theirs.newestVersion += 5
        #expect(ours.conflict(with: theirs) == nil)
        theirs.service = "other"
        #expect(ours.conflict(with: theirs) == .wrongService)
        theirs.oldestVersion = theirs.newestVersion
        #expect(ours.conflict(with: theirs) == .incompatibleVersion)
    }

    @Test func mutatedFramesCostAtMostTheLink() throws {
        var random = SeededRandom(seed: 1)
        let samples = try Self.samples().map(\.encoded)
        for round in 0..<400 {
            let pair = try Pair()
            let link = pair.connect()
            for _ in 0..<6 {
                var bytes = try #require(samples.randomElement(using: &random))
                bytes[.random(in: bytes.indices, using: &random)] ^= 1 << (random.next() % 8)
                guard let frames = try? Self.decode(bytes) else { continue }
                #expect(try Self.decode(frames.flatMap(\.encoded)) == frames)
                pair.inject(frames, at: round % 2 == 0 ? link.leader : link.follower)
            }
            pair.cut(link)
            // The first new link may be spent on finding that the two counts differ.
            for _ in 0..<2 { pair.connect() }
            #expect(pair.sides.allSatisfy { $0.session.state == .connected }, "round \(round)")
        }
    }
}
