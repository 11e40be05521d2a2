/// Reads big-endian values from bytes that cannot be trusted. A read past the end throws.
package struct ByteReader {
    package struct Truncated: Error, Equatable {}

    package private(set) var rest: ArraySlice<UInt8>

    package init(_ bytes: ArraySlice<UInt8>) { rest = bytes }

    package var isAtEnd: Bool { rest.isEmpty }

    package mutating func bytes(_ count: Int) throws(Truncated) -> ArraySlice<UInt8> {
        guard count >= 0, count <= rest.count else { throw Truncated() }
        defer { rest = rest[(rest.startIndex + count)...] }
        return rest[rest.startIndex..<rest.startIndex + count]
    }

    package mutating func uint8() throws(Truncated) -> UInt8 { UInt8(try number(width: 1)) }
    package mutating func uint16() throws(Truncated) -> UInt16 { UInt16(try number(width: 2)) }
    package mutating func uint32() throws(Truncated) -> UInt32 { UInt32(try number(width: 4)) }
    package mutating func uint64() throws(Truncated) -> UInt64 { try number(width: 8) }

    private mutating func number(width: Int) throws(Truncated) -> UInt64 {
        try bytes(width).reduce(0) { $0 << 8 | UInt64($1) }
    }
}

extension [UInt8] {
    @inlinable package mutating func append(bigEndian value: some FixedWidthInteger & UnsignedInteger) {
        for shift in stride(from: value.bitWidth - 8, through: 0, by: -8) {
            append(UInt8(truncatingIfNeeded: value >> shift))
        }
    }
}
