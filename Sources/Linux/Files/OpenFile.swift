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

    /// False for a file that cannot seek, and for one that has been partly read.
    package func isAtStart() throws(SystemError) -> Bool {
        do { return try systemCall("seek") { lseek(raw, 0, SEEK_CUR) } == 0 } catch {
            guard error.code == ESPIPE else { throw error }
            return false
        }
    }

    /// Whether the content ends where `status` says. It does not in /proc and /sys, nor on some FUSE mounts.
    /// A file that has been written to since `status` counts as true to its size.
    package func isTrueToSize(_ status: FileStatus) throws(SystemError) -> Bool {
        guard status.size < .max, try !isOnNativeFileSystem() else { return true }
        let tail = try read(upTo: 2, at: max(0, status.size - 1))
        guard tail.count != min(status.size, 1) else { return true }
        // FUSE corrects the size after a short read, and leaves the time.
        return try self.status().modified != status.modified
    }

    /// It is no failure if the disk keeps no modes, or lets only a file's owner set them.
    package func set(mode: mode_t) throws(SystemError) {
        try unlessRefused("set a mode") { fchmod(raw, mode) }
    }

    /// It is no failure if the disk cannot keep the time, or lets only a file's owner set it.
    package func set(modified time: FileTime) throws(SystemError) {
        let value = timespec(tv_sec: Int(clamping: time.seconds), tv_nsec: time.nanoseconds)
        try unlessRefused("set a time") { futimens(raw, [value, value]) }
    }

    /// Starts writing what is dirty, so that a later `sync` has little left to wait for.
    package func startWriteback() { _ = sync_file_range(raw, 0, 0, 2) }  // SYNC_FILE_RANGE_WRITE

    private func unlessRefused(_ operation: String, _ call: () -> Int32) throws(SystemError) {
        do { try systemCall(operation, call) } catch {
            let refusals = [EPERM, EACCES, EOPNOTSUPP, ENOSYS, EINVAL, EOVERFLOW, ERANGE]
            if !refusals.contains(error.code) { throw error }
        }
    }
}
