package struct IPAddress: Hashable, Comparable, Sendable, CustomStringConvertible {
    package enum Family: Hashable, Sendable, CaseIterable { case v4, v6 }

    /// 4 or 16 bytes, in network order.
    package let bytes: [UInt8]

    /// An IPv4-mapped IPv6 address becomes the IPv4 address that it stands for.
    package init?(bytes: [UInt8]) {
        guard bytes.count == 4 || bytes.count == 16 else { return nil }
        let isMapped = bytes.starts(with: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF])
        self.bytes = isMapped ? Array(bytes[12...]) : bytes
    }

    package init?(_ text: String) {
        guard let bytes = text.contains(":") ? Self.parseV6(text) : Self.parseV4(text[...]) else {
            return nil
        }
        self.init(bytes: bytes)
    }

    package var family: Family { bytes.count == 4 ? .v4 : .v6 }
    package var isUnspecified: Bool { bytes.allSatisfy { $0 == 0 } }
    package var isMulticast: Bool { family == .v4 ? bytes[0] >> 4 == 14 : bytes[0] == 0xFF }
    package var isLoopback: Bool {
        family == .v4 ? bytes[0] == 127 : bytes[15] == 1 && bytes.dropLast().allSatisfy { $0 == 0 }
    }
    /// Such an address means nothing without the interface that it was seen on.
    package var isLinkLocal: Bool {
        family == .v4 ? bytes.starts(with: [169, 254]) : bytes[0] == 0xFE && bytes[1] >> 6 == 2
    }

    package func sharesPrefix(with other: IPAddress, bits: Int) -> Bool {
        family == other.family
            && bytes.indices.allSatisfy { (bytes[$0] ^ other.bytes[$0]) >> max(0, 8 * ($0 + 1) - bits) == 0 }
    }

    /// Dotted decimal, or the form of RFC 5952.
    package var description: String {
        guard family == .v6 else { return bytes.map { String($0) }.joined(separator: ".") }
        let groups = stride(from: 0, to: 16, by: 2).map { Int(bytes[$0]) << 8 | Int(bytes[$0 + 1]) }
        let join = { (part: ArraySlice<Int>) in part.map { String($0, radix: 16) }.joined(separator: ":") }
        let zeroRuns = groups.split { $0 != 0 }
        guard let longest = zeroRuns.max(by: { $0.count < $1.count }), longest.count > 1 else {
            return join(groups[...])
        }
        return join(groups[..<longest.startIndex]) + "::" + join(groups[longest.endIndex...])
    }

    package static func < (a: IPAddress, b: IPAddress) -> Bool {
        a.family == b.family ? a.bytes.lexicographicallyPrecedes(b.bytes) : a.family == .v4
    }

    private static func parseV4(_ text: Substring) -> [UInt8]? {
        let parts = text.split(separator: ".", omittingEmptySubsequences: false)
        let bytes = parts.compactMap { part in UInt8(part).flatMap { String($0) == part ? $0 : nil } }
        return parts.count == 4 && bytes.count == 4 ? bytes : nil
    }

    private static func parseV6(_ text: String) -> [UInt8]? {
        var parts = text.split(separator: ":", omittingEmptySubsequences: false)[...]
        if text.hasPrefix("::") { parts.removeFirst() } else if text.hasPrefix(":") { return nil }
        if text.hasSuffix("::") { parts.removeLast() } else if text.hasSuffix(":") { return nil }
        var bytes: [UInt8] = []
        var gap: Int?
        for index in parts.indices {
            let part = parts[index]
            if part.isEmpty, gap == nil {
                gap = bytes.count
            } else if part.count <= 4, part.allSatisfy(\.isHexDigit), let group = UInt16(part, radix: 16) {
                bytes.append(bigEndian: group)
            } else if index == parts.endIndex - 1, let tail = parseV4(part) {
                bytes += tail
            } else {
                return nil
            }
        }
        if let gap {
            guard bytes.count < 16 else { return nil }
            bytes.insert(contentsOf: repeatElement(0, count: 16 - bytes.count), at: gap)
        }
        return bytes.count == 16 ? bytes : nil
    }
}
