/// The `key=value` pairs that a peer advertises about itself, in the order given.
package struct DiscoveryInfo: Hashable, Sendable {
    package struct Pair: Hashable, Sendable {
        /// Printable ASCII; compared ignoring case (RFC 6763 §6.4).
        package let key: String
        package let value: String

        package init(_ text: String) throws(PeerError) {
            guard let (key, value) = text.cut(at: "="), !key.isEmpty else {
                throw .invalid("the info \(text.quoted) is not of the form key=value")
            }
            guard key.utf8.allSatisfy({ (0x20...0x7E).contains($0) }) else {
                throw .invalid("the info key \(key.quoted) is not printable ASCII")
            }
            guard !key.hasPrefix("_") else {
                throw .invalid("the info key \(key.quoted) starts with \"_\", which peerd keeps for itself")
            }
            guard text.utf8.count <= Limits.infoPairBytes else {
                throw PeerError(
                    .tooLarge,
                    "the info \(key.quoted) has \(text.utf8.count) bytes; the limit is \(Limits.infoPairBytes)"
                )
            }
            self.key = key
            self.value = value
        }

        package var text: String { "\(key)=\(value)" }

        package static func == (a: Pair, b: Pair) -> Bool {
            a.key == b.key && a.value.hasSameBytes(as: b.value)
        }
    }

    package private(set) var pairs: [Pair] = []

    package init() {}

    /// A later pair replaces an earlier one with the same key.
    package init(_ list: [Pair]) throws(PeerError) {
        for pair in list {
            pairs.removeAll { $0.key.lowercased() == pair.key.lowercased() }
            pairs.append(pair)
            guard byteCount <= Limits.infoBytes else {
                throw PeerError(.tooLarge, "the info passes the limit of \(Limits.infoBytes) bytes in all")
            }
        }
    }

    /// Keeps what is valid of a stranger's pairs. The first with a key wins, valid or not (RFC 6763 §6.4).
    package init(salvaging texts: [String]) {
        var keys: Set<[UInt8]> = []
        var bytes = 0
        for text in texts {
            let key = text.utf8.prefix { $0 != UInt8(ascii: "=") }.map(\.asciiLowercased)
            guard keys.insert(key).inserted, let pair = try? Pair(text) else { continue }
            bytes += text.utf8.count
            guard bytes <= Limits.infoBytes else { break }
            pairs.append(pair)
        }
    }

    package subscript(key: String) -> String? {
        pairs.first { $0.key.lowercased() == key.lowercased() }?.value
    }

    package func contains(all wanted: [Pair]) -> Bool {
        wanted.allSatisfy { self[$0.key]?.hasSameBytes(as: $0.value) == true }
    }

    private var byteCount: Int { pairs.reduce(0) { $0 + $1.text.utf8.count } }
}
