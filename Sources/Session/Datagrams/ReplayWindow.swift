/// Lets each counter through once, in any order, unless it is too far behind the highest to tell.
package struct ReplayWindow {
    private static let words = 32
    /// One word is always being reused for new counters (RFC 6479).
    private static let span = UInt64(words - 1) * 64

    private var bits = [UInt64](repeating: 0, count: ReplayWindow.words)
    private var highest: UInt64 = 0

    package init() {}

    /// Only for a counter that has been authenticated.
    package mutating func accept(_ counter: UInt64) -> Bool {
        if counter > highest {
            for step in 0..<min(counter / 64 - highest / 64, UInt64(Self.words)) {
                bits[word(highest / 64 + step + 1)] = 0
            }
            highest = counter
        }
        let mask: UInt64 = 1 << (counter % 64)
        guard highest - counter <= Self.span, bits[word(counter / 64)] & mask == 0 else { return false }
        bits[word(counter / 64)] |= mask
        return true
    }

    private func word(_ block: UInt64) -> Int { Int(block % UInt64(Self.words)) }
}
