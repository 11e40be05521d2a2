import CLinux
import Glibc
import Model

/// What only a file on a disk can do.
extension FileDescriptor {
    package func status() throws(SystemError) -> FileStatus { try stamp().status }

    package func stamp() throws(SystemError) -> FileStamp {
        var info = stat()
        try systemCall("examine a file") { fstat(raw, &info) }
        return FileStamp(info)
    }

    /// False for a pipe, a socket or a terminal, and for a file that has been partly read.
    package var isAtStart: Bool { lseek(raw, 0, SEEK_CUR) == 0 }

    /// Empty at the end of the file.
    package func read(upTo limit: Int, at offset: Int64) throws(SystemError) -> [UInt8] {
        var bytes = [UInt8](unsafeUninitializedCapacity: limit) { _, count in count = limit }
        bytes.removeLast(limit - (try systemCall("read") { pread(raw, &bytes, limit, off_t(offset)) }))
        return bytes
    }

    package func set(mode: mode_t) throws(SystemError) { try systemCall("set a mode") { fchmod(raw, mode) } }

    package func set(modified time: FileTime) throws(SystemError) {
        let value = timespec(tv_sec: Int(clamping: time.seconds), tv_nsec: time.nanoseconds)
        try systemCall("set a time") { futimens(raw, [value, value]) }
    }

    /// Starts writing what is dirty, so that a later `sync` has little left to wait for.
    package func startWriteback() { _ = sync_file_range(raw, 0, 0, 2) }  // SYNC_FILE_RANGE_WRITE

    /// One sync for everything on this file's file system.
    package func syncFileSystem() throws(SystemError) { try systemCall("sync") { syncfs(raw) } }

    /// Of this file's file system, in bytes: what an ordinary user may still write, and its whole size.
    package func space() throws(SystemError) -> (free: Int64, total: Int64) {
        var info = statvfs()
        try systemCall("examine a disk") { fstatvfs(raw, &info) }
        return (
            Int64(clamping: info.f_bavail) * Int64(info.f_frsize),
            Int64(clamping: info.f_blocks) * Int64(info.f_frsize)
        )
    }
}
