/// RFC 4648 base64.
package enum Base64 {
    private static let alphabet = Array(
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".utf8)
    private static let digits: [Int8] = (0...255).map { Int8(alphabet.firstIndex(of: $0) ?? -1) }
    private static let padding = UInt8(ascii: "=")

    package static func encode(_ bytes: [UInt8]) -> String {
        let alphabet = alphabet
        return String(unsafeUninitializedCapacity: (bytes.count + 2) / 3 * 4) { text in
            text.initialize(repeating: padding)
            var position = 0
            for start in stride(from: 0, to: bytes.count, by: 3) {
                let count = min(3, bytes.count - start)
                var group = 0
                for index in 0..<count { group |= Int(bytes[start + index]) << (16 - 8 * index) }
                for index in 0...count { text[position + index] = alphabet[(group >> (18 - 6 * index)) & 63] }
                position += 4
            }
            return position
        }
    }

    /// Padding may be left out, and line breaks are skipped, as `base64` writes them.
    package static func decode(_ text: String) -> [UInt8]? {
        let digits = digits
        var bytes: [UInt8] = []
        bytes.reserveCapacity(text.utf8.count / 4 * 3 + 2)
        var bits = 0
        var bitCount = 0
        var isPadded = false
        for character in text.utf8 {
            let digit = digits[Int(character)]
            guard digit >= 0, !isPadded else {
                guard character == padding || character == 10 || character == 13 else { return nil }
                isPadded = isPadded || character == padding
                continue
            }
            bits = (bits << 6 | Int(digit)) & 0xFFF
            bitCount += 6
            if bitCount >= 8 {
                bitCount -= 8
                bytes.append(UInt8(truncatingIfNeeded: bits >> bitCount))
            }
        }
        return bitCount < 6 ? bytes : nil
    }
}
