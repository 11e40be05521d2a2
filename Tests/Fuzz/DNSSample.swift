import Model

@testable import Discovery

/// The peer with this number, and packets about it.
struct DNSSample {
    static let type = DNSName(service: .standard)

    let id: PeerID
    let instance: DNSName
    let host: DNSName
    private let number: UInt8

    init(_ number: UInt8) {
        self.number = number
        id = PeerID(bytes: [UInt8](repeating: number, count: PeerID.byteCount))!
        (instance, host) = (Self.type.child(id.description), DNSName.local.child(id.description))
    }

    var addresses: [IPAddress] {
        [[10, 0, 0, number], [0xFE, 0x80] + repeatElement(0, count: 13) + [number]].compactMap {
            IPAddress(bytes: $0)
        }
    }

    func advertisement(run: UInt64) throws -> Advertisement {
        Advertisement(
            id: id, name: try DisplayName("peer"), port: 21421, run: Nonce(run),
            info: DiscoveryInfo(salvaging: ["room=1"]))
    }

    func records() throws -> [DNSRecord] {
        let unique: [(DNSName, DNSRecord.Content)] =
            [
                (instance, .service(priority: 0, weight: 0, port: 21421, host: host)),
                (instance, .text(PeerText.data(for: try advertisement(run: 2)))),
                (host, .existingTypes(next: host, bitmap: [0, 1, 0x40])),
            ] + addresses.map { (host, .address($0)) }
        return [DNSRecord(name: Self.type, content: .pointer(instance), ttlSeconds: 4500)]
            + unique.map { DNSRecord(name: $0, content: $1, ttlSeconds: 120, flushesCache: true) }
    }

    /// An announcement, a bare pointer and a goodbye.
    func responses() throws -> [[UInt8]] {
        let records = try records()
        return [records, [records[0]], records.map { $0.lasting(atMost: 0) }].flatMap {
            Packets().response($0)
        }
    }

    /// The last two are a truncated query and the rest of its known answers.
    func queries() throws -> [[UInt8]] {
        let questions = [(Self.type, RecordType.ptr), (instance, .any), (host, .aaaa), (.serviceList, .ptr)]
            .map { DNSQuestion(name: $0, type: $1) }
        var truncated = PacketWriter(flags: .truncated)
        _ = truncated.add(questions[0])
        return try questions.flatMap { Packets().query([$0]) }
            + Packets().query(questions, knownAnswers: records()) + [truncated.packet]
            + Packets().query([], knownAnswers: records())
    }
}
