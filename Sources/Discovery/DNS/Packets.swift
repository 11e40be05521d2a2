/// Spreads a query or a response over as many packets as it needs on one interface.
struct Packets {
    private static let ipv6AndUDPHeaderBytes = 48

    private let limit: Int

    /// Nil stands for Ethernet's.
    init(mtu: Int? = nil) { limit = min(PacketWriter.maxBytes, (mtu ?? 1500) - Self.ipv6AndUDPHeaderBytes) }

    /// Each packet that is followed by more known answers is marked truncated (RFC 6762 §7.2).
    func query(_ questions: [DNSQuestion], knownAnswers: [DNSRecord] = []) -> [[UInt8]] {
        let blank = PacketWriter(flags: [], limit: limit)
        var packets: [[UInt8]] = []
        var writer = blank
        for question in questions {
            while !writer.add(question), !writer.isEmpty {
                packets.append(writer.packet)
                writer = blank
            }
        }
        for record in knownAnswers {
            while !writer.add(record, to: .answer), !writer.isEmpty {
                writer.flags = .truncated
                packets.append(writer.packet)
                writer = blank
            }
        }
        return writer.isEmpty ? packets : packets + [writer.packet]
    }

    func response(_ answers: [DNSRecord], additionals: [DNSRecord] = []) -> [[UInt8]] {
        let blank = PacketWriter(flags: [.response, .authoritative], limit: limit)
        var packets: [[UInt8]] = []
        var writer = blank
        for (index, record) in (answers + additionals).enumerated() {
            // Past the first packet everything is an answer, so that no packet lacks one.
            while !writer.add(record, to: index < answers.count || !packets.isEmpty ? .answer : .additional),
                !writer.isEmpty
            {
                packets.append(writer.packet)
                writer = blank
            }
        }
        return writer.isEmpty ? packets : packets + [writer.packet]
    }

    /// The one packet that an ordinary resolver expects (RFC 6762 §6.7): 512 bytes unless its OPT record
    /// offers more, with each set of records whole or absent. Nil if the questions fill it.
    func legacyReply(to query: DNSMessage, answers: [[DNSRecord]], additionals: [[DNSRecord]]) -> [UInt8]? {
        let offered = query.additionals.first { $0.type == .opt }?.recordClass ?? 0
        var writer = PacketWriter(
            flags: query.flags.intersection(.recursionDesired).union([.response, .authoritative]),
            id: query.id, limit: min(limit, max(512, Int(offered))), isLegacy: true)
        guard query.questions.allSatisfy({ writer.add($0) }) else { return nil }
        let brief = { (set: [DNSRecord]) in set.map { $0.lasting(atMost: 10) } }
        if answers.allSatisfy({ writer.add(whole: brief($0), to: .answer) }) {
            for set in additionals { _ = writer.add(whole: brief(set), to: .additional) }
        } else {
            writer.flags.insert(.truncated)
        }
        return writer.packet
    }
}
