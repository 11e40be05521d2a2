import Model

/// A domain name. Labels are bytes, and names are equal when they differ only in ASCII case.
struct DNSName: Hashable, Sendable {
    /// Not counting the root (RFC 6762 appendix C).
    static let maxBytes = 255
    static let local = DNSName(wire: []).child("local")
    /// RFC 6763 §9.
    static let serviceList = local.child("_udp").child("_dns-sd").child("_services")

    /// Each label after its length, uncompressed and without the root.
    let wire: [UInt8]
    private let folded: [UInt8]

    /// `wire` must be well formed.
    init(wire: [UInt8]) {
        self.wire = wire
        // A length is at most 63, so it is never taken for a capital letter.
        // Without an early exit, the compiler checks many bytes at once.
        let capitals = wire.reduce(UInt8(0)) { $0 | ($1 &- 65 < 26 ? 1 : 0) }
        folded = capitals == 0 ? wire : wire.map(\.asciiLowercased)
    }

    init(service: ServiceType, transport: String = "_tcp") {
        self = Self.local.child(transport).child("_\(service.name)")
    }

    func child(_ label: String) -> DNSName {
        precondition((1...63).contains(label.utf8.count), "a label has 1 to 63 bytes")
        return DNSName(wire: [UInt8(label.utf8.count)] + label.utf8 + wire)
    }

    func isChild(of parent: DNSName) -> Bool {
        guard let length = folded.first, folded.count == 1 + Int(length) + parent.folded.count else {
            return false
        }
        return folded[(1 + Int(length))...] == parent.folded[...]
    }

    var firstLabel: String { String(decoding: wire.dropFirst().prefix(Int(wire.first ?? 0)), as: UTF8.self) }

    var labels: [String] { wire.lengthPrefixedParts?.map { String(decoding: $0, as: UTF8.self) } ?? [] }

    static func == (a: DNSName, b: DNSName) -> Bool { a.folded == b.folded }
    func hash(into hasher: inout Hasher) { folded.withUnsafeBytes { hasher.combine(bytes: $0) } }
}

extension [UInt8] {
    /// The labels of a name or the strings of a TXT record. Nil if the last one is cut short.
    var lengthPrefixedParts: [ArraySlice<UInt8>]? {
        var reader = ByteReader(self[...])
        var parts: [ArraySlice<UInt8>] = []
        while !reader.isAtEnd {
            guard let part = try? reader.bytes(Int(reader.uint8())) else { return nil }
            parts.append(part)
        }
        return parts
    }
}
