/// 64 random bits that name one run of a daemon, or one session.
package struct Nonce: Hashable, Sendable, CustomStringConvertible {
    package let value: UInt64

    package init(_ value: UInt64) { self.value = value }

    package static func random() -> Nonce { Nonce(.random(in: 1 ... .max)) }

    /// Sixteen hexadecimal digits.
    package var description: String { String(value, radix: 16).zeroPadded(to: 16) }
}
