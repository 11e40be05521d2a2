/// One component of a path. It is bytes, not text, and can never lead out of its directory.
package struct FileName: Hashable, Sendable, CustomStringConvertible {
    package static let maxBytes = 255

    package let bytes: [UInt8]

    private init(checked bytes: [UInt8]) { self.bytes = bytes }

    package init(_ bytes: [UInt8]) throws(PeerError) {
        guard (1...Self.maxBytes).contains(bytes.count), !bytes.contains(0), !bytes.contains(47),
            bytes != [46], bytes != [46, 46]
        else {
            throw .invalid(
                "\(String(decoding: bytes, as: UTF8.self).quoted) is not a file name; use 1 to \(Self.maxBytes) bytes "
                    + "with no \"/\" or NUL, and not \".\" or \"..\"")
        }
        self.bytes = bytes
    }

    /// For a name that we make ourselves.
    package init(own text: String) { self.init(checked: Array(text.utf8)) }

    /// `photo (2).jpg`, shortened if it must be.
    package func numbered(_ number: Int) -> FileName {
        let dot =
            bytes.lastIndex(of: 46).flatMap { $0 > 0 && bytes.count - $0 <= 16 ? $0 : nil } ?? bytes.count
        let suffix = Array(" (\(number))".utf8) + bytes[dot...]
        var end = min(dot, Self.maxBytes - suffix.count)
        // Not in the middle of a character.
        for _ in 0..<3 where end < dot && bytes[end] >> 6 == 2 { end -= 1 }
        return FileName(checked: bytes[..<end] + suffix)
    }

    package var description: String { String(decoding: bytes, as: UTF8.self).printable }
}
