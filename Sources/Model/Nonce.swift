/// 64 random bits that name one run of a daemon, or one session.
package struct Nonce: Hashable, Sendable, CustomStringConvertible {
    package let value: UInt64

    package init(_ value: UInt64) { self.value = value }

    package static func random() -> Nonce { Nonce(.random(in: 1 ... .max)) }

    /// Sixteen hexadecimal digits.
    package var description: String {
        String(unsafeUninitializedCapacity: 16) { text in
            for index in 0..<16 {
                let digit = UInt8(value >> (60 - 4 * index) & 15)
                text[index] = digit + (digit < 10 ? 48 : 87)
            }
            return 16
        }
    }
}
