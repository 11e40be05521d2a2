import Model

@testable import Session

/// Well-formed parts of the wire protocol.
enum WireSample {
    static func hello(run: UInt64) throws -> Hello {
        var profile = Profile(
            name: try DisplayName("Zoë"), port: 21421, info: DiscoveryInfo(salvaging: ["room=1"]))
        (profile.groups, profile.meshProofs) = ([try Label("lab")], [[UInt8](repeating: 9, count: 32)])
        return Hello(service: .standard, run: Nonce(run), profile: profile)
    }

    static func frames() throws -> [Frame] {
        let numbered: [NumberedFrame] = [
            .nothing, .open(2, kind: 5, header: [7]), .data(2, [1, 2, 3]), .credit(2, bytes: 9), .end(2),
            .abort(2, .busy), .copied(2),
        ]
        let hello = try hello(run: 1)
        return [
            .hello(hello), .select(Selection(generation: 9, held: Nonce(7), received: 0, fresh: Nonce(8))),
            .selected(session: Nonce(7), received: 0), .ack(received: 1), .ping(1), .pong(1),
            .profile(hello.profile), .close(.sleeping), .waiting, .probeAnswer, .clock(5),
            .beat(intervalMilliseconds: 2600),
            .unknown(type: 99),
            .invitation(Invitation(context: [1], certificates: [[2], [3]])), .pairing(.confirm),
            .pairing(.commit([UInt8](repeating: 1, count: 32))),
        ] + numbered.map(Frame.numbered)
    }

    static func packet(_ frames: [NumberedFrame]) -> CopyPacket {
        var packet = CopyPacket()
        packet.number = 1
        packet.echo.number = 1
        packet.confirmations = [CopyPacket.Confirmation(channel: 1, count: 2)]
        packet.copies = frames.enumerated().map { CopyPacket.Copy(index: UInt32($0), frame: $1) }
        return packet
    }

    static func record(_ order: UInt64, topic: Topic = .none, key: String? = nil, bytes: Int = 3)
        -> MessageRecord
    {
        let id = MessageID(run: Nonce(1), counter: order)
        return MessageRecord(
            Message(id: id, topic: topic, body: [UInt8](repeating: 7, count: bytes), key: key), order: order)
    }

    /// Two alike, and then two that differ.
    static func records() throws -> [UInt8] {
        let topic = try Topic("a/b")
        return [record(1, topic: topic), record(2, topic: topic), record(3, key: "k"), record(4)]
            .flatMap(\.encoded)
    }

    static func offer() throws -> FileOffer {
        var offer = FileOffer(id: record(1).message.id, name: FileName(own: "a.txt"), token: Nonce(3))
        (offer.size, offer.modified, offer.topic) = (3, FileTime(seconds: -1, nanoseconds: 5), try Topic("t"))
        return offer
    }
}

extension MessageRecord {
    var encoded: [UInt8] {
        var head: [UInt8] = []
        writeHead(to: &head)
        return head + message.body
    }
}
