/// Eight bytes, searched at once. A search gives marks, of which only the first is sure to be right.
@usableFromInline
package struct EightBytes {
    @usableFromInline let bits: UInt64

    @inlinable init(littleEndian bits: UInt64) { self.bits = UInt64(littleEndian: bits) }

    /// `limit` is 128 at most.
    @inlinable package func marks(below limit: UInt8) -> UInt64 {
        (bits &- Self.each(limit)) & ~bits & Self.each(0x80)
    }

    @inlinable package func marks(equalTo byte: UInt8) -> UInt64 {
        let differences = bits ^ Self.each(byte)
        return (differences &- Self.each(1)) & ~differences & Self.each(0x80)
    }

    @inlinable package var marksOfNonASCII: UInt64 { bits & Self.each(0x80) }

    @inlinable static func each(_ byte: UInt8) -> UInt64 { UInt64(byte) &* 0x0101_0101_0101_0101 }
}

extension Collection<UInt8> {
    /// How far from the start the first marked byte is, passing over `skipped` bytes (none or more).
    @inlinable package func firstOffset(skipping skipped: Int = 0, of marks: (EightBytes) -> UInt64) -> Int? {
        withMemory { memory in
            var offset = skipped
            while offset &+ 8 <= memory.count {
                let found = marks(
                    EightBytes(littleEndian: memory.loadUnaligned(fromByteOffset: offset, as: UInt64.self)))
                if found != 0 { return offset + found.trailingZeroBitCount / 8 }
                offset &+= 8
            }
            guard offset < memory.count else { return nil }
            let tail = memory[offset...].reversed().reduce(UInt64(0)) { $0 &<< 8 | UInt64($1) }
            offset += marks(EightBytes(littleEndian: tail.littleEndian)).trailingZeroBitCount / 8
            return offset < memory.count ? offset : nil
        }
    }

    /// Whether `other` stands `offset` bytes from the start.
    @inlinable @inline(__always)
    package func has(_ other: some Collection<UInt8>, atOffset offset: Int = 0) -> Bool {
        withMemory { ours in
            other.withMemory { theirs in
                guard offset >= 0, theirs.count <= ours.count - offset else { return false }
                guard theirs.count >= 8 else {
                    return theirs.indices.allSatisfy { ours[offset + $0] == theirs[$0] }
                }
                func isSame(at index: Int) -> Bool {
                    ours.loadUnaligned(fromByteOffset: offset &+ index, as: UInt64.self)
                        == theirs.loadUnaligned(fromByteOffset: index, as: UInt64.self)
                }
                var index = 0
                while theirs.count &- index > 8 {
                    guard isSame(at: index) else { return false }
                    index &+= 8
                }
                return isSame(at: theirs.count &- 8)
            }
        }
    }

    @inlinable @inline(__always)
    func withMemory<Value>(_ body: (UnsafeRawBufferPointer) -> Value) -> Value {
        withContiguousStorageIfAvailable { body(UnsafeRawBufferPointer($0)) }
            ?? Array(self).withUnsafeBytes(body)
    }
}

extension String {
    /// Unlike `==`, which takes two Unicode forms of one text for equal.
    @inlinable package func hasSameBytes(as other: String) -> Bool {
        utf8.count == other.utf8.count && utf8.has(other.utf8)
    }
}
