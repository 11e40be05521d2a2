import Model

/// Builds one packet, compressing names. Items must be added in the order of their sections.
struct PacketWriter {
    enum Section: Int { case question, answer, authority, additional }

    /// Fits an Ethernet frame over either family, with room for PPPoE. Our largest record fits alone.
    static let maxBytes = 1440

    var flags: DNSMessage.Flags
    private let id: UInt16
    private let limit: Int
    private let isLegacy: Bool
    private var bytes = [UInt8](repeating: 0, count: DNSMessage.headerBytes)
    private var counts: [UInt16] = [0, 0, 0, 0]
    private var suffixOffsets: [ArraySlice<UInt8>: Int] = [:]

    /// Only an item that is alone may pass `limit`, and travel in fragments (RFC 6762 §17).
    /// A legacy resolver does not expect compression inside SRV and NSEC data (§18.14).
    init(flags: DNSMessage.Flags, id: UInt16 = 0, limit: Int = maxBytes, isLegacy: Bool = false) {
        self.flags = flags
        self.id = id
        self.limit = limit
        self.isLegacy = isLegacy
    }

    var isEmpty: Bool { bytes.count == DNSMessage.headerBytes }

    var packet: [UInt8] {
        var header: [UInt8] = []
        for field in [id, flags.rawValue] + counts { header.append(bigEndian: field) }
        return header + bytes[DNSMessage.headerBytes...]
    }

    /// False, with nothing added, if it does not fit.
    mutating func add(_ question: DNSQuestion) -> Bool {
        let start = bytes.count
        write(question.name)
        bytes.append(bigEndian: question.type.code)
        bytes.append(bigEndian: question.recordClass | (question.wantsUnicast ? RecordClass.topBit : 0))
        return keep(from: start, in: .question)
    }

    /// False, with nothing added, if it does not fit.
    mutating func add(_ record: DNSRecord, to section: Section) -> Bool {
        let start = bytes.count
        write(record.name)
        bytes.append(bigEndian: record.type.code)
        bytes.append(bigEndian: record.recordClass | (record.flushesCache ? RecordClass.topBit : 0))
        bytes.append(bigEndian: record.ttlSeconds)
        bytes += [0, 0]
        let dataStart = bytes.count
        write(record.content)
        bytes[dataStart - 2] = UInt8(truncatingIfNeeded: (bytes.count - dataStart) >> 8)
        bytes[dataStart - 1] = UInt8(truncatingIfNeeded: bytes.count - dataStart)
        return keep(from: start, in: section)
    }

    /// False, with nothing added, unless they all fit.
    mutating func add(whole set: [DNSRecord], to section: Section) -> Bool {
        var longer = self
        guard set.allSatisfy({ longer.add($0, to: section) }) else { return false }
        self = longer
        return true
    }

    private mutating func keep(from start: Int, in section: Section) -> Bool {
        guard bytes.count <= (start == DNSMessage.headerBytes ? Self.maxBytes : limit) else {
            bytes.removeSubrange(start...)
            suffixOffsets = suffixOffsets.filter { $0.value < start }
            return false
        }
        counts[section.rawValue] += 1
        return true
    }

    private mutating func write(_ content: DNSRecord.Content) {
        switch content {
        case .address(let address):
            bytes += address.bytes
        case .pointer(let target):
            write(target)
        case .service(let priority, let weight, let port, let host):
            for field in [priority, weight, port] { bytes.append(bigEndian: field) }
            write(host, compressed: !isLegacy)
        case .existingTypes(let next, let bitmap):
            write(next, compressed: !isLegacy)
            bytes += bitmap
        case .text(let data), .opaque(_, let data):
            bytes += data
        }
    }

    private mutating func write(_ name: DNSName, compressed: Bool = true) {
        var suffix = name.wire[...]
        while let length = suffix.first {
            if compressed, let offset = suffixOffsets[suffix] {
                return bytes.append(bigEndian: 0xC000 | UInt16(offset))
            }
            suffixOffsets[suffix] = bytes.count
            bytes += suffix.prefix(1 + Int(length))
            suffix = suffix.dropFirst(1 + Int(length))
        }
        bytes.append(0)
    }
}
