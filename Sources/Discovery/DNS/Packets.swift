/// Spreads a query or a response over as many packets as it needs.
enum Packets {
    /// Each packet that is followed by more known answers is marked truncated (RFC 6762 §7.2).
    static func query(_ questions: [DNSQuestion], knownAnswers: [DNSRecord] = []) -> [[UInt8]] {
        var packets: [[UInt8]] = []
        var writer = PacketWriter(flags: [])
        for question in questions {
            while !writer.add(question), !writer.isEmpty {
                packets.append(writer.packet)
                writer = PacketWriter(flags: [])
            }
        }
        for record in knownAnswers {
            while !writer.add(record, to: .answer), !writer.isEmpty {
                writer.flags = .truncated
                packets.append(writer.packet)
                writer = PacketWriter(flags: [])
            }
        }
        return writer.isEmpty ? packets : packets + [writer.packet]
    }

    static func response(_ answers: [DNSRecord], additionals: [DNSRecord] = []) -> [[UInt8]] {
        let blank = PacketWriter(flags: [.response, .authoritative])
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

    /// The one packet that an ordinary resolver expects (RFC 6762 §6.7). Nil if the questions fill it.
    static func legacyReply(to query: DNSMessage, answers: [DNSRecord], additionals: [DNSRecord]) -> [UInt8]?
    {
        var writer = PacketWriter(flags: [.response, .authoritative], id: query.id, isLegacy: true)
        guard query.questions.allSatisfy({ writer.add($0) }) else { return nil }
        if answers.allSatisfy({ writer.add($0.lasting(atMost: 10), to: .answer) }) {
            for record in additionals { _ = writer.add(record.lasting(atMost: 10), to: .additional) }
        } else {
            writer.flags.insert(.truncated)
        }
        return writer.packet
    }
}
