/// Numbers and text, written with no buffer in between.
extension [UInt8] {
    package init(bigEndian words: some Sequence<UInt64>) {
        self.init()
        for word in words { append(bigEndian: word) }
    }

    @inlinable package mutating func append(bigEndian value: some FixedWidthInteger & UnsignedInteger) {
        Swift.withUnsafeBytes(of: value.bigEndian) {
            append(contentsOf: $0.assumingMemoryBound(to: UInt8.self))
        }
    }

    /// The first `count` bytes of the words: one append in place of several.
    @inlinable package mutating func append(bigEndian words: (UInt64, UInt64, UInt64, UInt64), count: Int) {
        let swapped = (words.0.bigEndian, words.1.bigEndian, words.2.bigEndian, words.3.bigEndian)
        Swift.withUnsafeBytes(of: swapped) {
            append(
                contentsOf: UnsafeRawBufferPointer(rebasing: $0.prefix(count)).assumingMemoryBound(
                    to: UInt8.self))
        }
    }

    /// Unlike `+=`, it takes no reference to `bytes`.
    @inlinable package mutating func append(bytes: [UInt8]) {
        bytes.withUnsafeBufferPointer { append(contentsOf: $0) }
    }

    package mutating func append(text: String) {
        text.utf8.withMemory { append(contentsOf: $0.assumingMemoryBound(to: UInt8.self)) }
    }

    package mutating func append(decimal value: UInt64) {
        withUnsafeTemporaryAllocation(of: UInt8.self, capacity: 20) { digits in
            var (rest, start) = (value, 20)
            repeat {
                start -= 1
                digits[start] = UInt8(48 + rest % 10)
                rest /= 10
            } while rest > 0
            append(contentsOf: UnsafeBufferPointer(rebasing: digits[start..<20]))
        }
    }
}
