import Model

@testable import Discovery

/// One packet: what is read from it can be written, and reads back the same.
enum DNSTarget: FuzzTarget {
    static let name = "dns"
    static let maxBytes = 9100

    static var words: [[UInt8]] {
        let names = [DNSSample.type, .serviceList, .local, DNSSample(1).host, DNSSample(2).host]
        let types = [RecordType.a, .ptr, .txt, .aaaa, .srv, .opt, .nsec, .any]
        return names.map { $0.wire + [0] } + types.map { [0, UInt8($0.code), 0x80, 1] }
            + ["_v=", "_n=", "_r="].map(\.bytes) + [[0xC0, 12], [0, 0, 0, 0], [255, 255, 255, 255]]
    }

    static func seeds() throws -> [[UInt8]] {
        try DNSSample(2).responses() + DNSSample(1).queries()
            + Packets().response((2...9).flatMap { try DNSSample($0).records() })
    }

    static func run(_ input: [UInt8]) {
        guard let message = DNSMessage(packet: input) else {
            return check(!(12...9000).contains(input.count), "only its size makes a packet unreadable")
        }
        var writer = PacketWriter(flags: message.flags, id: message.id, isLegacy: message.id % 2 == 1)
        var kept = DNSMessage(id: message.id, flags: message.flags)
        kept.questions = message.questions.filter { writer.add($0) }
        kept.answers = message.answers.filter { writer.add($0, to: .answer) }
        kept.authorities = message.authorities.filter { writer.add($0, to: .authority) }
        kept.additionals = message.additionals.filter { writer.add($0, to: .additional) }
        check(writer.packet.count <= PacketWriter.maxBytes, "a packet fits a frame")
        check(DNSMessage(packet: writer.packet) == kept, "a packet reads back")

        for question in message.questions { checkName(question.name) }
        for record in message.records {
            checkName(record.name)
            switch record.content {
            case .pointer(let name), .service(_, _, _, let name), .existingTypes(let name, _): checkName(name)
            case .text(let data):
                let pairs = PeerText(data)?.info.pairs ?? []
                check(pairs.map(\.text.utf8.count).reduce(0, +) <= Limits.infoBytes, "info is bounded")
            default: break
            }
        }
    }

    private static func checkName(_ name: DNSName) {
        check(name.wire.count <= DNSName.maxBytes, "a name is bounded")
        let labels = name.wire.lengthPrefixedParts
        check(labels?.allSatisfy { (1...63).contains($0.count) } == true, "a name is well formed")
    }
}
