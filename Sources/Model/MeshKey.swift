/// 256 generated bits. Peers that hold the same one trust each other.
package struct MeshKey: Hashable, Sendable {
    /// Room for a rotation or two, while keeping the proofs in a hello few.
    package static let maxCount = 8

    package let bytes: [UInt8]

    package init(bytes: [UInt8]) { self.bytes = bytes }

    /// Swift's system generator is the kernel's `getrandom`.
    package static func random() -> MeshKey { MeshKey(bytes: (0..<32).map { _ in .random(in: 0...255) }) }

    /// 64 hexadecimal digits; spaces among them are ignored. The error never repeats the text.
    package init(_ text: String) throws(PeerError) {
        let digits = text.unicodeScalars.filter { !$0.properties.isWhitespace }.map {
            $0.isASCII ? Character($0).hexDigitValue : nil
        }
        let values = digits.compactMap { $0 }
        // A generated key has fewer than eight different digits once in 10^19.
        guard digits.count == 64, values.count == 64, Set(values).count >= 8 else {
            throw .invalid(
                "this is not a mesh key, and a password will not do; make one with `peerctl mesh-key`")
        }
        bytes = stride(from: 0, to: 64, by: 2).map { UInt8(values[$0] << 4 | values[$0 + 1]) }
    }

    package var text: String { bytes.map { String($0, radix: 16).zeroPadded(to: 2) }.joined() }
}
