import CLinux
import Glibc

/// What a child's standard streams are joined to.
extension FileDescriptor {
    /// The most that a pipe holds, unless `fs.pipe-max-size` has been raised.
    package static let maxPipeBytes = 1 << 20

    /// A file in memory, ready to be read. Unlike a pipe it never makes its writer wait, and its reader
    /// gets all of it even if the writer is killed.
    package static func holding(_ bytes: [UInt8]) throws(SystemError) -> FileDescriptor {
        let file = FileDescriptor(
            owning: try systemCall("create a file in memory") { memfd_create("input", UInt32(MFD_CLOEXEC)) })
        try file.writeAll(bytes)
        try systemCall("rewind a file") { lseek(file.raw, 0, SEEK_SET) }
        return file
    }

    /// Both ends block.
    package static func pipe() throws(SystemError) -> (reader: FileDescriptor, writer: FileDescriptor) {
        var ends: [Int32] = [-1, -1]
        try systemCall("create a pipe") { pipe2(&ends, O_CLOEXEC) }
        return (FileDescriptor(owning: ends[0]), FileDescriptor(owning: ends[1]))
    }
}
