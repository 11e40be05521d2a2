import Model

/// A byte stream of which some parts are compressed. Each segment is `size u32`, `packed size u32` and its
/// bytes. A packed size of 0 means that they are as they were.
package struct SegmentWriter {
    /// A reader holds one packed segment at a time.
    static let maxPackedSize = 64 << 10

    package var governor = CompressionGovernor()

    package init() {}

    package mutating func write(_ bytes: ArraySlice<UInt8>, to output: (ArraySlice<UInt8>) -> Void) {
        var rest = bytes
        while !rest.isEmpty {
            let isTried = governor.shouldTry
            let plain = isTried ? rest.prefix(Self.maxPackedSize) : rest
            let packed = isTried ? Zstd.compress(plain) : nil
            var head: [UInt8] = []
            head.append(bigEndian: UInt32(plain.count))
            head.append(bigEndian: UInt32(packed?.count ?? 0))
            output(head[...])
            output(packed?[...] ?? plain)
            governor.note(plainBytes: plain.count, writtenAs: packed?.count ?? plain.count, wasTried: isTried)
            rest = rest.dropFirst(plain.count)
        }
    }
}

package struct SegmentReader {
    private static let headBytes = 8

    /// The start of a head, or of a packed segment.
    private var gathered: [UInt8] = []
    private var size = 0
    private var packedSize = 0

    package init() {}

    /// Takes some of `input`, and gives the bytes that those complete, if any.
    package mutating func read(_ input: ArraySlice<UInt8>) throws(PeerError) -> (
        taken: Int, bytes: ArraySlice<UInt8>
    ) {
        if size > 0, packedSize == 0 {
            let plain = input.prefix(size)
            size -= plain.count
            return (plain.count, plain)
        }
        let needed = size == 0 ? Self.headBytes : packedSize
        let part = input.prefix(needed - gathered.count)
        gathered += part
        guard gathered.count == needed else { return (part.count, []) }
        defer { gathered = [] }
        guard size > 0 else {
            size = Int(gathered.prefix(4).bigEndianValue)
            packedSize = Int(gathered.suffix(4).bigEndianValue)
            guard packedSize == 0 || (packedSize < size && size <= SegmentWriter.maxPackedSize) else {
                throw PeerError(.protocolError, "a compressed segment has a wrong size")
            }
            return (part.count, [])
        }
        guard let bytes = Zstd.decompress(gathered[...], size: size) else {
            throw PeerError(.protocolError, "a compressed segment does not unpack to its size")
        }
        size = 0
        return (part.count, bytes[...])
    }
}
