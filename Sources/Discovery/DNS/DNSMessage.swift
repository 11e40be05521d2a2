import Model

struct RecordType: Hashable, Sendable {
    static let a = RecordType(code: 1)
    static let ptr = RecordType(code: 12)
    static let txt = RecordType(code: 16)
    static let aaaa = RecordType(code: 28)
    static let srv = RecordType(code: 33)
    static let opt = RecordType(code: 41)
    static let nsec = RecordType(code: 47)
    static let any = RecordType(code: 255)

    let code: UInt16
}

enum RecordClass {
    static let internet: UInt16 = 1
    static let any: UInt16 = 255
    /// Means "unicast response" in a question and "cache flush" in a record (RFC 6762 §18.12, §18.13).
    static let topBit: UInt16 = 0x8000
}

struct DNSQuestion: Hashable, Sendable {
    let name: DNSName
    let type: RecordType
    var recordClass = RecordClass.internet
    var wantsUnicast = false
}

struct DNSRecord: Hashable, Sendable {
    enum Content: Hashable, Sendable {
        case address(IPAddress)
        case pointer(DNSName)
        case service(priority: UInt16, weight: UInt16, port: UInt16, host: DNSName)
        /// Length-prefixed strings, as on the wire.
        case text([UInt8])
        case existingTypes(next: DNSName, bitmap: [UInt8])
        case opaque(RecordType, [UInt8])
    }

    let name: DNSName
    let content: Content
    /// Zero is a goodbye.
    var ttlSeconds: UInt32
    var flushesCache = false
    var recordClass = RecordClass.internet

    var type: RecordType {
        switch content {
        case .address(let address): address.family == .v4 ? .a : .aaaa
        case .pointer: .ptr
        case .service: .srv
        case .text: .txt
        case .existingTypes: .nsec
        case .opaque(let type, _): type
        }
    }

    func hasSameData(as other: DNSRecord) -> Bool {
        content == other.content && name == other.name && recordClass == other.recordClass
    }

    /// For goodbyes and legacy replies, which must not flush other records.
    func lasting(atMost seconds: UInt32) -> DNSRecord {
        DNSRecord(name: name, content: content, ttlSeconds: min(ttlSeconds, seconds))
    }
}

struct DNSMessage: Hashable, Sendable {
    struct Flags: OptionSet, Hashable, Sendable {
        static let response = Flags(rawValue: 0x8000)
        static let opcode = Flags(rawValue: 0x7800)
        static let authoritative = Flags(rawValue: 0x0400)
        static let truncated = Flags(rawValue: 0x0200)
        static let recursionDesired = Flags(rawValue: 0x0100)
        static let responseCode = Flags(rawValue: 0x000F)

        let rawValue: UInt16
    }

    static let headerBytes = 12
    static let port: UInt16 = 5353

    var id: UInt16 = 0
    var flags: Flags = []
    var questions: [DNSQuestion] = []
    var answers: [DNSRecord] = []
    var authorities: [DNSRecord] = []
    var additionals: [DNSRecord] = []

    var records: [DNSRecord] { answers + authorities + additionals }
}
