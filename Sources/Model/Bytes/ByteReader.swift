/// Reads big-endian values from bytes that cannot be trusted. A read past the end throws.
@usableFromInline
package struct ByteReader {
    @usableFromInline
    package struct Truncated: Error, Equatable {
        @inlinable init() {}
    }

    @usableFromInline let all: ArraySlice<UInt8>
    @usableFromInline var position: Int

    @inlinable package init(_ bytes: ArraySlice<UInt8>) { (all, position) = (bytes, bytes.startIndex) }

    @inlinable package var rest: ArraySlice<UInt8> { all[position...] }
    @inlinable package var isAtEnd: Bool { position == all.endIndex }

    @inlinable package mutating func bytes(_ count: Int) throws(Truncated) -> ArraySlice<UInt8> {
        guard count >= 0, count <= all.endIndex - position else { throw Truncated() }
        position += count
        return all[position - count..<position]
    }

    @inlinable package mutating func uint8() throws(Truncated) -> UInt8 { try number() }
    @inlinable package mutating func uint16() throws(Truncated) -> UInt16 { try number() }
    @inlinable package mutating func uint32() throws(Truncated) -> UInt32 { try number() }
    @inlinable package mutating func uint64() throws(Truncated) -> UInt64 { try number() }

    @inlinable mutating func number<Number: FixedWidthInteger & BitwiseCopyable>() throws(Truncated) -> Number
    {
        let offset = position - all.startIndex
        guard Number.bitWidth / 8 <= all.endIndex - position else { throw Truncated() }
        position += Number.bitWidth / 8
        return Number(bigEndian: all.withMemory { $0.loadUnaligned(fromByteOffset: offset, as: Number.self) })
    }
}

extension Collection<UInt8> {
    /// Of eight bytes at most.
    @inlinable package var bigEndianValue: UInt64 { reduce(0) { $0 << 8 | UInt64($1) } }
}

extension ArraySlice<UInt8> {
    /// A last part of under eight bytes is left out.
    package var bigEndianWords: [UInt64] {
        (0..<count / 8).map { dropFirst(8 * $0).prefix(8).bigEndianValue }
    }
}
