/// RFC 4648 base32, in lower case and without padding.
package enum Base32 {
    private static let alphabet = Array("abcdefghijklmnopqrstuvwxyz234567".utf8)

    package static func encode(_ bytes: [UInt8]) -> String {
        var text: [UInt8] = []
        var bits = 0
        var bitCount = 0
        for byte in bytes {
            bits = (bits << 8 | Int(byte)) & 0xFFF
            bitCount += 8
            while bitCount >= 5 {
                bitCount -= 5
                text.append(alphabet[(bits >> bitCount) & 31])
            }
        }
        if bitCount > 0 { text.append(alphabet[(bits << (5 - bitCount)) & 31]) }
        return String(decoding: text, as: UTF8.self)
    }

    /// Takes either case. Spare bits must be zero, so that each value has one spelling.
    package static func decode(_ text: String) -> [UInt8]? {
        var bytes: [UInt8] = []
        var bits = 0
        var bitCount = 0
        for character in text.utf8 {
            guard let digit = alphabet.firstIndex(of: character.asciiLowercased) else { return nil }
            bits = (bits << 5 | digit) & 0xFFF
            bitCount += 5
            if bitCount >= 8 {
                bitCount -= 8
                bytes.append(UInt8(truncatingIfNeeded: bits >> bitCount))
            }
        }
        return bitCount < 5 && bits & ((1 << bitCount) - 1) == 0 ? bytes : nil
    }
}
