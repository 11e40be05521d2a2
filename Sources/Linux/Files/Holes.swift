import Glibc

/// Sparse files. Their holes travel as zeros, and become holes again when they are written.
extension FileDescriptor {
    /// The smallest block in common use. A larger one stays a hole if all of its parts are skipped.
    private static let blockBytes: Int64 = 4096
    private static let seekHole: Int32 = 4

    /// A compressed file also uses less than its size, so the file system is asked.
    package func hasHoles(_ status: FileStatus) throws(SystemError) -> Bool {
        guard status.usesLessThanItsSize else { return false }
        // A client may share the offset.
        let offset = try systemCall("seek") { lseek(raw, 0, SEEK_CUR) }
        let hole = lseek(raw, 0, Self.seekHole)
        try systemCall("seek") { lseek(raw, offset, SEEK_SET) }
        if (0..<status.size).contains(Int64(hole)) { return true }
        // libfuse 2 cannot answer, and the kernel then says that there is none.
        return try !isOnNativeFileSystem()
    }

    /// Writes at the end of the file. With `leavingHoles`, blocks of zeros only make it longer.
    package func writeAtEnd(_ bytes: ArraySlice<UInt8>, leavingHoles: Bool) throws(SystemError) {
        guard leavingHoles else { return try writeAll(slice: bytes) }
        var end = Int64(try systemCall("seek") { lseek(raw, 0, SEEK_END) })
        var rest = bytes
        while !rest.isEmpty {
            let (count, isHole) = Self.firstRun(of: rest, at: end)
            end += Int64(count)
            if isHole {
                try set(size: end)
                try systemCall("seek") { lseek(raw, off_t(end), SEEK_SET) }
            } else {
                try writeAll(slice: rest.prefix(count))
            }
            rest = rest.dropFirst(count)
        }
    }

    /// Leaves blocks of zeros unwritten, and the file's size to the caller. Unless the place `isBlank`, it is
    /// read first, to be sure that it has zeros there.
    package func writeLeavingHoles(_ bytes: ArraySlice<UInt8>, at offset: Int64, isBlank: Bool)
        throws(SystemError)
    {
        var rest = bytes
        while !rest.isEmpty {
            let place = offset + Int64(bytes.count - rest.count)
            let (count, isHole) = Self.firstRun(of: rest, at: place)
            var isInPlace = isHole
            if isHole, !isBlank { isInPlace = Self.isZeros(try read(count, at: place)[...]) }
            if !isInPlace { try write(rest.prefix(count), at: place) }
            rest = rest.dropFirst(count)
        }
    }

    /// The leading blocks that are all zeros, or of which none is. `bytes` belong at `offset` in the file.
    private static func firstRun(of bytes: ArraySlice<UInt8>, at offset: Int64) -> (count: Int, isHole: Bool)
    {
        var count = min(bytes.count, Int(blockBytes - offset % blockBytes))
        let isHole = isZeros(bytes.prefix(count))
        while case let block = bytes.dropFirst(count).prefix(Int(blockBytes)), !block.isEmpty,
            isZeros(block) == isHole
        {
            count += block.count
        }
        return (count, isHole)
    }

    private static func isZeros(_ bytes: ArraySlice<UInt8>) -> Bool {
        bytes.withUnsafeBytes { buffer in
            guard let start = buffer.baseAddress else { return true }
            return buffer[0] == 0 && memcmp(start, start + 1, buffer.count - 1) == 0
        }
    }
}
