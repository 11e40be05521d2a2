import CLinux
import Glibc

/// Reading and writing at given places in a file, which moves no offset that another process may share.
extension FileDescriptor {
    /// Fills `buffer` from `index` on, as far as the file goes, and returns how many bytes that was.
    package func fill(_ buffer: inout [UInt8], from index: Int, at offset: Int64) throws(SystemError) -> Int {
        var end = index
        while end < buffer.count {
            let count = try systemCall("read") {
                buffer.withUnsafeMutableBytes {
                    pread(
                        raw, $0.baseAddress?.advanced(by: end), $0.count - end,
                        off_t(offset) + off_t(end - index))
                }
            }
            if count == 0 { break }
            end += count
        }
        return end - index
    }

    /// Reads once, and so may give less than there is, as in /proc. Empty at the end of the file.
    package func read(upTo limit: Int, at offset: Int64) throws(SystemError) -> [UInt8] {
        var bytes = [UInt8](unsafeUninitializedCapacity: limit) { _, count in count = limit }
        bytes.removeLast(limit - (try systemCall("read") { pread(raw, &bytes, limit, off_t(offset)) }))
        return bytes
    }

    /// Reads as often as it takes, and so is shorter only at the end of the file.
    package func read(_ count: Int, at offset: Int64) throws(SystemError) -> [UInt8] {
        var bytes = [UInt8](unsafeUninitializedCapacity: count) { _, initialized in initialized = count }
        bytes.removeLast(count - (try fill(&bytes, from: 0, at: offset)))
        return bytes
    }

    package func write(_ bytes: ArraySlice<UInt8>, at offset: Int64) throws(SystemError) {
        var rest = bytes
        while !rest.isEmpty {
            let place = off_t(offset) + off_t(bytes.count - rest.count)
            rest = rest.dropFirst(
                try systemCall("write") {
                    rest.withUnsafeBytes { pwrite(raw, $0.baseAddress, $0.count, place) }
                })
        }
    }

    package func set(size: Int64) throws(SystemError) {
        try systemCall("write") { ftruncate(raw, off_t(size)) }
    }

    /// Gives this file the content of `source` by sharing its blocks on the disk, as a reflink. False if the
    /// file system cannot, or the two are on different ones.
    package func clone(_ source: FileDescriptor) -> Bool { clone_file(raw, source.raw) == 0 }
}
