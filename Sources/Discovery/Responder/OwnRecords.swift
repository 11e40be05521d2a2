import Model

/// The records that we hold on one interface, in sets that are always sent whole.
struct OwnRecords: Equatable {
    /// In the order sent: addresses follow the SRV record that makes them matter.
    enum Kind: CaseIterable {
        case pointer, service, text, v4, v6, hostTypes, instanceTypes, serviceList

        /// Other hosts hold records of the same name and type.
        var isShared: Bool { self == .pointer || self == .serviceList }
    }

    /// RFC 6762 §10: short for records that name a host, long for the rest.
    static let hostTTLSeconds: UInt32 = 120
    static let otherTTLSeconds: UInt32 = 4500
    /// Keeps the announcement small. Later addresses are not advertised.
    static let maxAddressesPerFamily = 8

    let instance: DNSName
    let host: DNSName
    private let type: DNSName
    private var sets: [Kind: [DNSRecord]] = [:]

    init(_ advertisement: Advertisement, type: DNSName, interface: NetworkInterface) {
        self.type = type
        instance = type.child(advertisement.id.description)
        host = DNSName.local.child(advertisement.id.description)
        add(.pointer, type, .pointer(instance), ttl: Self.otherTTLSeconds)
        add(.serviceList, .serviceList, .pointer(type), ttl: Self.otherTTLSeconds)
        add(.service, instance, .service(priority: 0, weight: 0, port: advertisement.port, host: host))
        add(.text, instance, .text(PeerText.data(for: advertisement)), ttl: Self.otherTTLSeconds)
        // An IPv6 link-local address is the one that every neighbour can reach, so it is never left out.
        let rank = { (address: IPAddress) in address.family == .v6 && address.isLinkLocal ? 0 : 1 }
        for address in Set(interface.addresses.map(\.ip)).sorted(by: { (rank($0), $0) < (rank($1), $1) }) {
            let kind = address.family == .v4 ? Kind.v4 : .v6
            if self[kind].count < Self.maxAddressesPerFamily { add(kind, host, .address(address)) }
        }
        add(.hostTypes, host, Self.existing(records(of: [.v4, .v6]).map(\.type), at: host))
        add(.instanceTypes, instance, Self.existing([.txt, .srv], at: instance))
    }

    subscript(kind: Kind) -> [DNSRecord] { sets[kind] ?? [] }

    func sets(of kinds: Set<Kind>) -> [[DNSRecord]] { Kind.allCases.filter(kinds.contains).map { self[$0] } }

    func records(of kinds: Set<Kind>) -> [DNSRecord] { sets(of: kinds).flatMap { $0 } }

    /// What an announcement holds.
    var announced: Set<Kind> { addressKinds.union([.pointer, .service, .text, .serviceList]) }

    /// Our addresses, with an NSEC record if a family is missing (RFC 6762 §6.2).
    var addressKinds: Set<Kind> {
        [self[.v4].isEmpty ? .hostTypes : .v4, self[.v6].isEmpty ? .hostTypes : .v6]
    }

    /// A question for a type that one of our own names lacks gets NSEC (RFC 6762 §6.1).
    func kinds(answering question: DNSQuestion) -> Set<Kind> {
        guard question.recordClass == RecordClass.internet || question.recordClass == RecordClass.any else {
            return []
        }
        switch (question.name, question.type) {
        case (type, .ptr), (type, .any): return [.pointer]
        case (.serviceList, .ptr), (.serviceList, .any): return [.serviceList]
        case (instance, .srv): return [.service]
        case (instance, .txt): return [.text]
        case (instance, .any): return [.service, .text]
        case (instance, _): return [.instanceTypes]
        case (host, .a) where !self[.v4].isEmpty: return [.v4]
        case (host, .aaaa) where !self[.v6].isEmpty: return [.v6]
        case (host, .any): return addressKinds
        case (host, _): return [.hostTypes]
        default: return []
        }
    }

    /// What the asker will want next (RFC 6763 §12). TXT goes with SRV, so that a browser that missed
    /// a change learns of it at its next refresh.
    func kinds(accompanying answers: Set<Kind>) -> Set<Kind> {
        if !answers.isDisjoint(with: [.pointer, .service]) {
            return addressKinds.union([.service, .text]).subtracting(answers)
        }
        return answers.isDisjoint(with: [.v4, .v6]) ? [] : addressKinds.subtracting(answers)
    }

    /// The set that holds this very record, and our copy of it.
    func match(_ record: DNSRecord) -> (kind: Kind, ours: DNSRecord)? {
        for kind in kinds(answering: DNSQuestion(name: record.name, type: record.type)) {
            if let ours = self[kind].first(where: record.hasSameData) { return (kind, ours) }
        }
        return nil
    }

    /// Whether `heard` holds the whole set, each record with at least `1 / divisor` of its TTL.
    func isCovered(_ kind: Kind, by heard: [DNSRecord], ttlDivisor divisor: UInt32) -> Bool {
        self[kind].allSatisfy { ours in
            heard.contains { $0.ttlSeconds >= ours.ttlSeconds / divisor && $0.hasSameData(as: ours) }
        }
    }

    /// Goodbyes for what `next` neither keeps nor flushes. The service list stays: other peers hold it too.
    /// The NSEC record that denied a family goes when the family arrives.
    func goodbyes(before next: OwnRecords?) -> [DNSRecord] {
        let kinds: Set<Kind> =
            next?.instance == instance ? addressKinds : [.pointer, .service, .text, .v4, .v6]
        return records(of: kinds).filter { next?.match($0) == nil }.map { $0.lasting(atMost: 0) }
    }

    private mutating func add(
        _ kind: Kind, _ name: DNSName, _ content: DNSRecord.Content, ttl: UInt32 = hostTTLSeconds
    ) {
        let record = DNSRecord(name: name, content: content, ttlSeconds: ttl, flushesCache: !kind.isShared)
        sets[kind, default: []].append(record)
    }

    /// The restricted form of NSEC: one block, number 0 (RFC 6762 §6.1).
    private static func existing(_ types: [RecordType], at name: DNSName) -> DNSRecord.Content {
        let codes = types.map { Int($0.code) }
        var bits = [UInt8](repeating: 0, count: (codes.max() ?? 0) / 8 + 1)
        for code in codes { bits[code / 8] |= 0x80 >> (code % 8) }
        return .existingTypes(next: name, bitmap: [0, UInt8(bits.count)] + bits)
    }
}
