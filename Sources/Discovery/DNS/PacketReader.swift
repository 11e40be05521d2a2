import Model

extension DNSMessage {
    /// Keeps every question and record that can be read. Nil if there is no header, or the packet is
    /// larger than RFC 6762 §17 allows.
    init?(packet: [UInt8]) {
        guard packet.count <= 9000 else { return nil }
        var reader = PacketReader(packet, range: packet.indices)
        guard let id = try? reader.number(), let flags = try? reader.number(),
            let counts = try? (reader.number(), reader.number(), reader.number(), reader.number())
        else { return nil }
        self.init(id: id, flags: Flags(rawValue: flags))
        do {
            for _ in 0..<counts.0 { if let next = try reader.question() { questions.append(next) } }
            for _ in 0..<counts.1 { if let next = try reader.record() { answers.append(next) } }
            for _ in 0..<counts.2 { if let next = try reader.record() { authorities.append(next) } }
            for _ in 0..<counts.3 { if let next = try reader.record() { additionals.append(next) } }
        } catch {
            // Nothing says where the next record starts, but those before it are good.
        }
    }

    /// Whether it is a query without a question: more known answers for an earlier one (RFC 6762 §7.2).
    static func continuesQuery(_ packet: [UInt8]) -> Bool {
        packet.count >= headerBytes && packet[2] & 0x80 == 0 && packet[4] == 0 && packet[5] == 0
    }
}

/// Returns nil for an item that is bad but can be stepped over, and throws once its place is lost.
private struct PacketReader {
    private struct ReservedLabelType: Error {}

    /// The longest name has 127 labels, so no honest one needs more.
    private static let maxPointers = 128
    /// Holds a peer's instance name.
    private static let usualNameBytes = 88

    private let packet: [UInt8]
    private var input: ByteReader

    init(_ packet: [UInt8], range: Range<Int>) {
        self.packet = packet
        input = ByteReader(packet[range])
    }

    mutating func number() throws -> UInt16 { try input.uint16() }

    mutating func question() throws -> DNSQuestion? {
        let (name, type, rawClass) = try (name(), number(), number())
        guard let name else { return nil }
        return DNSQuestion(
            name: name, type: RecordType(code: type), recordClass: rawClass & ~RecordClass.topBit,
            wantsUnicast: rawClass & RecordClass.topBit != 0)
    }

    mutating func record() throws -> DNSRecord? {
        let (name, type, rawClass) = try (name(), RecordType(code: number()), number())
        let ttl = try input.uint32()
        var data = PacketReader(packet, range: try input.bytes(Int(number())).indices)
        guard let name, let content = try? data.content(of: type), data.input.isAtEnd else { return nil }
        // The class of an OPT record is a size.
        let flushBit = type == .opt ? 0 : rawClass & RecordClass.topBit
        return DNSRecord(
            name: name, content: content, ttlSeconds: ttl, flushesCache: flushBit != 0,
            recordClass: rawClass ^ flushBit)
    }

    private mutating func content(of type: RecordType) throws -> DNSRecord.Content? {
        switch type {
        case .a, .aaaa:
            let bytes = try rest()
            // Comparing the bytes refuses an IPv4 address dressed as IPv6.
            guard bytes.count == (type == .a ? 4 : 16), let address = IPAddress(bytes: bytes),
                address.bytes == bytes
            else { return nil }
            return .address(address)
        case .ptr:
            return try name().map { .pointer($0) }
        case .srv:
            let (priority, weight, port) = try (number(), number(), number())
            return try name().map { .service(priority: priority, weight: weight, port: port, host: $0) }
        case .txt:
            let text = try rest()
            return text.lengthPrefixedParts == nil ? nil : .text(text)
        case .nsec:
            guard let next = try name() else { return nil }
            return .existingTypes(next: next, bitmap: try rest())
        default:
            return .opaque(type, try rest())
        }
    }

    private mutating func rest() throws -> [UInt8] { Array(try input.bytes(input.rest.count)) }

    private mutating func name() throws -> DNSName? {
        let start = input.rest.startIndex
        while case let length = try input.uint8(), length != 0 {
            if length >= 0xC0 {
                _ = try input.uint8()
                break
            }
            guard length < 64 else { throw ReservedLabelType() }
            _ = try input.bytes(Int(length))
        }
        return expandName(at: start)
    }

    /// Each pointer must lead to before the labels that it ends, which rules out loops.
    private func expandName(at start: Int) -> DNSName? {
        var wire: [UInt8] = []
        wire.reserveCapacity(Self.usualNameBytes)
        var (position, runStart, pointers) = (start, start, 0)
        while position < packet.count, wire.count <= DNSName.maxBytes, pointers <= Self.maxPointers {
            let length = Int(packet[position])
            if length == 0 { return DNSName(wire: wire) }
            if length < 64, position + length < packet.count {
                wire += packet[position...position + length]
                position += 1 + length
            } else if length >= 0xC0, position + 1 < packet.count {
                position = (length & 0x3F) << 8 | Int(packet[position + 1])
                guard position >= DNSMessage.headerBytes, position < runStart else { return nil }
                runStart = position
                pointers += 1
            } else {
                return nil
            }
        }
        return nil
    }
}
