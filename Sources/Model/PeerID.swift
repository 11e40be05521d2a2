/// The SHA-256 of a peer's public key. Its text is 52 characters of lower-case base32: one DNS label.
package struct PeerID: Hashable, Comparable, Sendable, CustomStringConvertible {
    package static let byteCount = 32
    /// Shorter prefixes are too easily taken for names.
    package static let shortestPrefix = 6

    /// Stands in a record until its member is set. No key has this hash.
    package static let placeholder = PeerID(checked: [UInt8](repeating: 0, count: byteCount))

    package let bytes: [UInt8]
    package let description: String

    package init?(bytes: [UInt8]) {
        guard bytes.count == Self.byteCount else { return nil }
        self.init(checked: bytes)
    }

    private init(checked bytes: [UInt8]) {
        self.bytes = bytes
        description = Base32.encode(bytes)
    }

    /// Ignores case, as DNS does.
    package init?(_ text: String) {
        guard text.utf8.count == 52, let bytes = Base32.decode(text) else { return nil }
        self.init(bytes: bytes)
    }

    package var short: String { String(description.prefix(8)) }

    package func hash(into hasher: inout Hasher) { hasher.combine(description) }
    package static func == (a: PeerID, b: PeerID) -> Bool { a.bytes == b.bytes }
    /// Orders by bytes, which is not the order of the text.
    package static func < (a: PeerID, b: PeerID) -> Bool { a.bytes.lexicographicallyPrecedes(b.bytes) }
}
