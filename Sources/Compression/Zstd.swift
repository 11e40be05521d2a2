import CZstd

/// Zstandard at its fastest usual level. Each piece is a frame by itself.
package enum Zstd {
    /// Nil unless that saves a tenth of the bytes.
    package static func compress(_ bytes: ArraySlice<UInt8>) -> [UInt8]? {
        let room = bytes.count - bytes.count / 10 - 1
        guard room > 0 else { return nil }
        let packed = [UInt8](unsafeUninitializedCapacity: room) { output, count in
            let result = bytes.withUnsafeBytes {
                ZSTD_compress(output.baseAddress, room, $0.baseAddress, $0.count, 1)
            }
            count = ZSTD_isError(result) == 0 ? result : 0
        }
        return packed.isEmpty ? nil : packed
    }

    /// Nil unless it unpacks to exactly `size` bytes. It never takes more memory than that,
    /// whatever the frame claims.
    package static func decompress(_ packed: ArraySlice<UInt8>, size: Int) -> [UInt8]? {
        let bytes = [UInt8](unsafeUninitializedCapacity: size) { output, count in
            let result = packed.withUnsafeBytes {
                ZSTD_decompress(output.baseAddress, size, $0.baseAddress, $0.count)
            }
            count = ZSTD_isError(result) == 0 ? result : 0
        }
        return size > 0 && bytes.count == size ? bytes : nil
    }
}
